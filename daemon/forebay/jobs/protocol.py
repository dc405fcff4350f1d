"""The owner's end of a worker's connection: checks the worker protocol's messages, and calls the pool."""

import asyncio
import re
from typing import Any

from forebay.broker.tunnels import Stream
from forebay.config.units import DAY_S
from forebay.jobs.pool import Pool, Worker, unclear
from forebay.model import exact_json
from forebay.model.outcomes import Done, Failed, NotDone, Rejected, Scope, Throttled, Unclear, Withheld
from forebay.tasks import Wakeup

_WORKER_ID = re.compile(r"[\w-]{8,64}", re.ASCII)
_TYPE_NAME = re.compile(r"[A-Za-z_][\w.:]{0,79}", re.ASCII)
_FAILURES = {"failed": Failed, "rejected": Rejected, "throttled": Throttled, "unclear": Unclear}
_MAX_SLOTS = 1_000_000
_MAX_TRACEBACK = 16 << 10
_MAX_EXCEPTION = 16 << 10
_MAX_PROGRESS = 4 << 10
_MAX_RESULT = 2 << 20
_MAX_WAIT_S = 365 * DAY_S


def workers_service(job: str) -> str:
    return f"{job}: workers"


async def serve_worker(pool: Pool, stream: Stream) -> None:
    await Connection(pool, stream).run()


class Connection:
    def __init__(self, pool: Pool, stream: Stream) -> None:
        self.is_closed = False
        self.worker: Worker | None = None  # set once the pool has accepted the worker's hello
        self._pool = pool
        self._stream = stream
        self._has_said_hello = False
        self._outgoing: list[dict[str, Any]] = []
        self._released: list[str] = []
        self._changed = Wakeup()

    async def run(self) -> None:
        """Handle the worker's frames until the connection ends.

        A frame is read only after the previous frame is answered, so replies cannot pile up for a slow reader.
        """
        writing = asyncio.create_task(self._write_until_closed())
        try:
            while (frame := await self._stream.receive()) is not None:
                if not self._pool.owner.has_lease:
                    self.close()  # the worker then reconnects, and finds the next owner
                if not self.is_closed:
                    await self._handle_frame(frame)
        finally:
            self.close()
            await writing

    def close(self) -> None:
        """Close the connection. Messages that are already queued by `post` are still sent."""
        self.is_closed = True
        self._changed.ring()
        if self.worker and self.worker.connection is self:
            self._pool.disconnected(self.worker)

    def post(self, message: dict[str, Any]) -> None:
        self._outgoing.append(message)
        self._changed.ring()

    def release(self, run_id: str) -> None:
        self._released.append(run_id)
        self._changed.ring()

    async def _handle_frame(self, frame: str) -> None:
        try:
            messages = exact_json.loads(frame)
        except (ValueError, RecursionError):
            messages = None
        if self.worker:
            self.worker.silent_s = self.worker.excused_s = 0
        if messages == []:  # a heartbeat
            await self._stream.send("[]")
        elif not isinstance(messages, list) or not all(map(self._handle_message, messages)):
            self.post({"type": "error", "message": "a message breaks the worker protocol"})
            self.close()
        await self._flush()

    def _handle_message(self, message: object) -> bool:
        """Act on one message from the worker. Returns False if the message is not valid."""
        pool, worker = self._pool, self.worker
        match message:
            case {"type": "finish", "run": str(run_id)} if worker and isinstance(message, dict):
                pool.finish(worker, run_id, outcome_of(message))
            case {"type": "take", "count": int(count)} if worker and 0 <= count <= _MAX_SLOTS:
                self._outgoing.append({"type": "jobs", "jobs": pool.take(worker, count)})
            case {"type": "permit", "run": str(run_id)} if worker:
                pool.owner.spawn(pool.grant_permit(worker, run_id, self))
            case {"type": "progress", "run": str(run_id), "progress": report} if worker:
                if _json_within(report, _MAX_PROGRESS):
                    pool.note_progress(worker, run_id, report)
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

    async def _write_until_closed(self) -> None:
        """Sends the messages that are not direct replies to a frame."""
        while not self.is_closed:
            await self._changed.wait()
            await self._flush()
        await self._flush()
        await self._stream.close()

    async def _flush(self) -> None:
        if self._released:
            self._outgoing.append({"type": "release", "runs": self._released})
        if messages := self._outgoing:
            self._outgoing, self._released = [], []
            await self._stream.send(exact_json.dumps(messages).decode())


class _Postponed(Failed):
    """The job chose its own delay, which replaces the backoff."""

    backs_off = False


def outcome_of(finish: dict[str, Any]) -> Done | NotDone:
    """Convert a worker's `finish` message to an outcome.

    An unknown outcome is unclear, not failed: the job did run, so running it again could repeat its effects.
    """
    kind = finish.get("outcome")
    if kind == "done":
        return _done(finish.get("result"), finish.get("left_out"))
    if kind == "unstarted":
        return Withheld("the job was not started")
    if not isinstance(kind, str) or kind not in _FAILURES:
        return unclear("the worker reported an unknown outcome")
    # The cause is logged and must hold no lead data, so only text that looks like a type's name is accepted.
    error, after, traceback = finish.get("error"), finish.get("after"), finish.get("traceback")
    cause = error if isinstance(error, str) and _TYPE_NAME.fullmatch(error) else kind
    failure = (_Postponed if kind == "failed" and isinstance(after, int | float) else _FAILURES[kind])(cause)
    if isinstance(after, int | float):
        failure.wait_s = float(min(max(after, 0), DAY_S if kind == "throttled" else _MAX_WAIT_S))
    details = {}
    if isinstance(traceback, str):
        details["traceback"] = traceback[-_MAX_TRACEBACK:].encode(errors="replace").decode()
    if "exception" in finish and (exception := _json_within(finish["exception"], _MAX_EXCEPTION)):
        details["exception"] = exception.decode()
    failure.exchange = details or None
    return failure.blaming(Scope.DELIVERY) if failure.scope else failure


def _json_within(value: Any, most_bytes: int) -> bytes | None:
    """The value's JSON, or None if that is too long, or could not be stored inside a list or an object."""
    try:
        text = exact_json.dumps([value])[1:-1]
    except TypeError:
        return None
    return text if len(text) <= most_bytes else None


def _done(result: Any, left_out: object) -> Done:
    can_store = not left_out and (result is None or _json_within(result, _MAX_RESULT))
    return Done(result=result) if can_store else Done(left_out={"result": "it is not JSON, or is too large"})
