"""Collects metrics from the instances of `serve --processes N`, so that any of them can answer a scrape for all.

Each instance has a mailbox, which is a socket pair that all instances inherit. A request is a new socket that is sent
to a mailbox, and the answer is written to that socket. So there is no further port or file to configure or protect.
"""

import asyncio
import pickle
import socket
from collections.abc import Callable, Sequence
from contextlib import suppress

from prometheus_client.core import Metric

_TIMEOUT_S = 2


class Mailbox:
    def __init__(self) -> None:
        self._sending, self._receiving = socket.socketpair(type=socket.SOCK_DGRAM)
        self._sending.setblocking(False)
        self._receiving.setblocking(False)

    async def ask(self) -> list[Metric] | None:
        """The metrics of this mailbox's instance, or None if that instance does not answer."""
        ours, theirs = socket.socketpair()
        with ours, suppress(OSError, EOFError, pickle.UnpicklingError):
            with theirs:
                socket.send_fds(self._sending, [b"?"], [theirs.fileno()])
            ours.setblocking(False)
            answer = bytearray()
            async with asyncio.timeout(_TIMEOUT_S):
                while received := await asyncio.get_running_loop().sock_recv(ours, 1 << 16):
                    answer += received
            return list(pickle.loads(answer))
        return None

    async def answer(self, measure: Callable[[], list[Metric]]) -> None:
        """Answer requests until cancelled."""
        loop, has_mail = asyncio.get_running_loop(), asyncio.Event()
        loop.add_reader(self._receiving, has_mail.set)
        try:
            while await has_mail.wait():
                has_mail.clear()
                with suppress(OSError):  # the request may be old, and abandoned
                    for descriptor in socket.recv_fds(self._receiving, 1, 1)[1]:
                        with socket.socket(fileno=descriptor) as asker:
                            asker.setblocking(False)
                            await asyncio.wait_for(loop.sock_sendall(asker, pickle.dumps(measure())), _TIMEOUT_S)
        finally:
            loop.remove_reader(self._receiving)


async def metrics_of(mailboxes: Sequence[Mailbox]) -> list[Metric]:
    """Every instance's metrics, labelled with its `process` number. Sums would fall when an instance restarts."""
    up = Metric("forebay_process_up", "Whether this process of `serve --processes` answers.", "gauge")
    merged = {up.name: up}
    for number, families in enumerate(await asyncio.gather(*(each.ask() for each in mailboxes)), 1):
        label = {"process": str(number)}
        up.add_sample(up.name, label, families is not None)
        for family in families or ():
            samples = [sample._replace(labels=sample.labels | label) for sample in family.samples]
            family.samples = []
            merged.setdefault(family.name, family).samples += samples
    return list(merged.values())
