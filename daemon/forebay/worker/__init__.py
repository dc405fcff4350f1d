"""Runs an application's own jobs. This package imports none of the daemon's code.

`forebay work` is a supervisor process, which talks to Forebay (`supervisor`, `session`, `children`), plus child
processes, which run the handlers (`runner`). Because the processes are separate, a blocked handler cannot stop the
worker's heartbeats, and the supervisor can always stop a handler.
"""

from forebay.worker.handlers import Worker
from forebay.worker.job import Job, Reject, Retry

__all__ = ["Job", "Reject", "Retry", "Worker"]
