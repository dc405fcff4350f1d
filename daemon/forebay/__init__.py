"""Forebay delivers every submission to each of its destinations once, within their quotas."""

TYPE_CHECKING = False  # defined here, because importing `typing` would take longer than the rest of this module
if TYPE_CHECKING:
    from forebay.worker import Job, Reject, Retry, Worker

__all__ = ["Job", "Reject", "Retry", "Worker"]
__version__ = "0.2.0"


def __getattr__(name: str) -> object:
    """Import the worker API's names on first use, so that commands and the client start faster."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from forebay import worker

    return getattr(worker, name)
