"""Looks after Django's database connections in a worker, as Django itself does around each request.

Health checks are always on, because a worker can be idle for long enough that the database drops its connections.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from asgiref.sync import sync_to_async
from django.db import close_old_connections, connections


@contextmanager
def checked_connections() -> Iterator[None]:
    """For a `def` job, whose thread has its own connections."""
    _enable_health_checks()
    close_old_connections()
    try:
        yield
    finally:
        close_old_connections()


async def check_shared_connections() -> None:
    """For an `async def` job. Django runs the queries of all these jobs in one thread, on the same connections.

    Another job may be reading from a connection, so a connection is closed only if it is broken.
    """
    await sync_to_async(_close_broken_connections)()


def _close_broken_connections() -> None:
    for connection in connections.all(initialized_only=True):
        if connection.connection is not None and not connection.is_usable():
            connection.close()
    _enable_health_checks()


def _enable_health_checks() -> None:
    """Make Django, or its pool, test a connection before a job first uses that connection."""
    for options in connections.settings.values():
        options["CONN_HEALTH_CHECKS"] = True
    for connection in connections.all(initialized_only=True):
        connection.health_check_enabled = True
