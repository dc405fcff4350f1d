"""Forebay delivers every submission to each of its destinations once, within their quotas."""

TYPE_CHECKING = False  # defined here, because importing `typing` would take longer than the rest of this module
if TYPE_CHECKING:
    from forebay import testing as testing
    from forebay.worker import Job, Reject, Retry, Worker, current_job
    from forebay.worker.handle import Handle, JobCancelled, JobFailed, JobNotFound
    from forebay.worker.task import Task

__all__ = [
    "Handle",
    "Job",
    "JobCancelled",
    "JobFailed",
    "JobNotFound",
    "Reject",
    "Retry",
    "Task",
    "Worker",
    "current_job",
]
__version__ = "0.2.0"


def __getattr__(name: str) -> object:
    """Import the worker API's names on first use, so that commands and the client start faster."""
    from importlib import import_module

    if name == "testing":
        return import_module("forebay.testing")
    if name in __all__:
        for module_name in ("forebay.worker", "forebay.worker.handle", "forebay.worker.task"):
            if hasattr(module := import_module(module_name), name):
                return getattr(module, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
