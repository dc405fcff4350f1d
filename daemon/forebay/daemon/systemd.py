"""systemd integration: status notifications, the watchdog and socket activation."""

import asyncio
import os
import socket
from contextlib import suppress

_FIRST_DESCRIPTOR = 3


def notify(*assignments: str) -> None:
    if not (address := os.environ.get("NOTIFY_SOCKET")):
        return
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender, suppress(OSError):
        sender.setblocking(False)
        sender.sendto("\n".join(assignments).encode(), "\0" + address[1:] if address[0] == "@" else address)


async def feed_watchdog() -> None:
    """Report that the event loop is running. PostgreSQL and RabbitMQ are not checked, since a restart cannot fix them.

    WATCHDOG_PID is ignored: under the single executable it names this process's parent.
    """
    while period_us := int(os.environ.get("WATCHDOG_USEC", 0)):
        notify("WATCHDOG=1")
        await asyncio.sleep(period_us / 1e6 / 3)


def inherited_sockets(*, admin: bool) -> list[socket.socket]:
    """The sockets from systemd whose FileDescriptorName is `admin`, or with `admin=False` all the other sockets."""
    if os.environ.get("LISTEN_PID") != str(os.getpid()):
        return []
    names = dict(enumerate(os.environ.get("LISTEN_FDNAMES", "").split(":")))
    numbers = range(int(os.environ.get("LISTEN_FDS", 0)))
    return [socket.socket(fileno=_FIRST_DESCRIPTOR + n) for n in numbers if (names.get(n) == "admin") == admin]
