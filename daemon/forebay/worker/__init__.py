"""Runs an application's own jobs. This package imports none of the daemon's code.

An application registers functions with a `Worker` (`handlers`). A `Task` (`task`) checks its arguments (`signature`,
`typed`), sends them by the route that fits the caller (`enqueuing`), and returns a `Handle` (`handle`).

`forebay work` is a supervisor process, which talks to Forebay (`supervisor`, `session`, `children`), plus child
processes, which run the handlers (`runner`). Because the processes are separate, a blocked handler cannot stop the
worker's heartbeats, and the supervisor can always stop a handler.
"""

from forebay.worker.handlers import Worker
from forebay.worker.job import Job, Reject, Retry, current_job

__all__ = ["Job", "Reject", "Retry", "Worker", "current_job"]
