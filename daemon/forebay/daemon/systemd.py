"""systemd integration: status notifications, the watchdog and socket activation."""

import asyncio
import os
import socket
import time
from collections.abc import Callable
from contextlib import suppress

from forebay.daemon.listeners import Sockets

_FIRST_DESCRIPTOR = 3


def _send_to_systemd(assignments: tuple[str, ...]) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
            sender.setblocking(False)
            sender.sendto("\n".join(assignments).encode(), "\0" + address[1:] if address[0] == "@" else address)


_send: Callable[[tuple[str, ...]], None] = _send_to_systemd


def notify_instead(send: Callable[[tuple[str, ...]], None]) -> None:
    """Send this process's notifications to the parent process of `serve --processes`, instead of to systemd."""
    global _send
    _send = send


def notify(*assignments: str) -> None:
    with suppress(OSError):
        _send(assignments)


def notify_reloading() -> None:
    notify("RELOADING=1", f"MONOTONIC_USEC={time.monotonic_ns() // 1000}")


def watchdog_s() -> float:
    """How long the daemon may be silent before it is restarted, or zero if there is no watchdog.

    WATCHDOG_PID is ignored: under the single executable it names this process's parent.
    """
    return int(os.environ.get("WATCHDOG_USEC", 0)) / 1e6


async def feed_watchdog() -> None:
    """Report that the event loop is running. The servers are not checked, since a restart cannot fix them."""
    while period_s := watchdog_s():
        notify("WATCHDOG=1")
        await asyncio.sleep(period_s / 3)


def inherited_sockets() -> Sockets:
    """The sockets from systemd. Those whose FileDescriptorName is `admin` are the admin listener's."""
    count = int(os.environ.get("LISTEN_FDS", 0)) if os.environ.get("LISTEN_PID") == str(os.getpid()) else 0
    names = dict(enumerate(os.environ.get("LISTEN_FDNAMES", "").split(":")))
    public: list[socket.socket] = []
    admin: list[socket.socket] = []
    for n in range(count):
        (admin if names.get(n) == "admin" else public).append(socket.socket(fileno=_FIRST_DESCRIPTOR + n))
    return Sockets(public, admin, outlives_daemon=bool(public))
