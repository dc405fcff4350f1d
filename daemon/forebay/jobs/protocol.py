"""One connection from a worker: the messages of docs/worker-protocol.md, checked and passed to its pool."""

import asyncio
import re
from typing import Any

from forebay.jobs.outcomes import outcome_of
from forebay.jobs.pool import Pool
from forebay.jobs.runs import Worker
from forebay.jobs.tunnels import End
from forebay.model import exact_json

_WORKER_ID = re.compile(r"[\w-]{8,64}", re.ASCII)
_MOST_SLOTS = 1_000_000


class Connection:
    """It is the owner's `End`: the worker's frames are sent to it."""

    def __init__(self, pool: Pool, theirs: End) -> None:
        self.is_closed = False
        self.worker: Worker | None = None  # once it has been welcomed
        self._pool = pool
        self._theirs = theirs
        self._has_said_hello = False
        self._outgoing: list[dict[str, Any]] = []
        self._released: list[str] = []
        self._is_flush_due = False

    def send(self, text: str) -> None:
        if self.is_closed:
            return
        if not self._pool.owner.has_lease:
            self.close()  # so that the worker looks for the next owner
            return
        try:
            messages = exact_json.loads(text)
        except (ValueError, RecursionError):
            messages = None
        if self.worker:
            self.worker.silent_s = 0
        if messages == []:
            self._theirs.send("[]")
        elif not isinstance(messages, list) or not all(map(self._receive, messages)):
            self.post({"type": "error", "message": "a message breaks the worker protocol"})
            self.close()
        self._flush()

    def close(self) -> None:
        if not self.is_closed:
            self._flush()
            self.is_closed = True
            self._theirs.close()
            if self.worker and self.worker.connection is self:
                self._pool.disconnected(self.worker)

    def post(self, message: dict[str, Any]) -> None:
        self._outgoing.append(message)
        self._flush_soon()

    def release(self, run_id: str) -> None:
        self._released.append(run_id)
        self._flush_soon()

    def _receive(self, message: object) -> bool:
        """False if it is not understood."""
        pool, worker = self._pool, self.worker
        match message:
            case {"type": "finish", "run": str(run_id)} if worker and isinstance(message, dict):
                pool.finish(worker, run_id, outcome_of(message))
            case {"type": "take", "count": int(count)} if worker and 0 <= count <= _MOST_SLOTS:
                self.post({"type": "jobs", "jobs": pool.take(worker, count)})
            case {"type": "permit", "run": str(run_id)} if worker:
                pool.owner.spawn(pool.grant_permit(worker, run_id, self))
            case {"type": "goodbye"} if worker:
                pool.owner.spawn(pool.dismiss(worker))
            case {"type": "hello", "worker": str(worker_id), "connection": int(number), "runs": list(runs)} if (
                not self._has_said_hello and _WORKER_ID.fullmatch(worker_id) and all(isinstance(r, str) for r in runs)
            ):
                self._has_said_hello = True
                pool.owner.spawn(pool.welcome(self, worker_id, number, set(runs)))
            case _:
                return False
        return True

    def _flush_soon(self) -> None:
        if not self._is_flush_due:
            self._is_flush_due = True
            asyncio.get_running_loop().call_soon(self._flush)

    def _flush(self) -> None:
        if self._released:
            self._outgoing.append({"type": "release", "runs": self._released})
        if self._outgoing and not self.is_closed:
            self._theirs.send(exact_json.dumps(self._outgoing).decode())
        self._outgoing, self._released, self._is_flush_due = [], [], False
