"""The routes by which a task reaches Forebay. The caller's situation chooses one, so that `enqueue` is one call.

- With a connection, or in a Django transaction: a row in the outbox, or else a request after the commit.
- In a handler: a follow-up of the running job, which is stored once however often that job runs.
- Anywhere else: a request.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

from forebay.client import outbox
from forebay.client.model import Refused, Result
from forebay.client.tasks import NewTask, outbox_row
from forebay.worker.handle import Handle, client_of, resolved, stand_in_for
from forebay.worker.handlers import Worker
from forebay.worker.job import Job, run_blocking, running_job
from forebay.worker.values import as_json


class Transaction(Protocol):
    """A transaction that the application's framework has open."""

    outbox_connection: Any  # None if the application has no outbox

    def on_commit(self, action: Callable[[], None]) -> None: ...
    def has_committed(self) -> bool: ...


class Framework:
    """`forebay.django` replaces this method when Django loads the app."""

    open_transaction: Callable[[], Transaction | None] = staticmethod(lambda: None)


class Route(NamedTuple):
    worker: Worker
    job: str
    settings: Mapping[str, Any]
    connection: Any = None

    def open_transaction(self) -> Transaction | None:
        """The framework's transaction that an enqueue would now wait for."""
        return None if self.connection is not None or stand_in_for(self.worker) else Framework.open_transaction()

    async def send(self, tasks: Sequence[NewTask], handles: Sequence[Handle[Any]], *, awaits: bool) -> None:
        """Enqueue the tasks, and give each task's handle the id of its job."""
        for handle in handles:
            handle._is_on_its_way = True
        if not tasks:
            return
        if transaction := self.open_transaction():
            for handle in handles:
                handle._has_committed = transaction.has_committed
            if transaction.outbox_connection is None:
                transaction.on_commit(lambda: run_blocking(self._send_now(tasks, handles, awaits=False)))
            else:
                await self._write(transaction.outbox_connection, tasks, awaits=False)
        elif self.connection and not stand_in_for(self.worker):
            await self._write(self.connection, tasks, awaits=awaits)
        else:
            await self._send_now(tasks, handles, awaits=awaits)

    async def _write(self, connection: Any, tasks: Sequence[NewTask], *, awaits: bool) -> None:
        forms, rows = zip(*(outbox_row(self.job, each, self.settings) for each in tasks), strict=True)
        await outbox.insert(connection, self.worker.outbox, forms[0], rows, awaits=awaits)

    async def _send_now(self, tasks: Sequence[NewTask], handles: Sequence[Handle[Any]], *, awaits: bool) -> None:
        if inline := stand_in_for(self.worker):
            results: list[Result] = await inline.run(self.job, self.worker.handlers[self.job], tasks, awaits=awaits)
        elif (parent := running_job()) and not parent._is_offline and parent._forebay_url == self.worker.url:
            results = [Result("received", await self._follow_up(parent, each, awaits=awaits)) for each in tasks]
        else:
            results = await resolved(
                client_of(self.worker, awaits=awaits).enqueue(self.job, tasks, settings=self.settings)
            )
        for handle, result in zip(handles, results, strict=True):
            handle.id = result.id or handle.id
        if rejected := [(index, each.error) for index, each in enumerate(results) if each.status == "rejected"]:
            index, error = rejected[0]
            context = (
                f"{len(rejected):,} of {len(tasks):,} calls were refused, and the others are stored. Call {index}: "
            )
            raise Refused(422, f"{context if len(tasks) > 1 else ''}{error}")

    async def _follow_up(self, parent: Job, task: NewTask, *, awaits: bool) -> str:
        options = {name: each for name, each in task.as_json().items() if name not in ("id", "data")}
        request = {"form": self.job, "data": task.data, "task": as_json(options | {"settings": self.settings})}
        return await parent._follow_up(request, task.key, awaits=awaits)
