"""The management API's routes. Each calls one operation, and gives what its command prints as JSON."""

from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from typing import Any, NamedTuple, TypeVar

from forebay.api.management import arguments as takes
from forebay.model.errors import ForebayError
from forebay.model.reports import InboxFilter
from forebay.model.states import State
from forebay.operations.actions import access, consent, controls, corrections, history, privacy, quarantine, schedules
from forebay.operations.actions.export import export
from forebay.operations.actions.inbox import inbox
from forebay.operations.actions.replay import PREVIEWS, Replay, Resend
from forebay.operations.context import Context, Role
from forebay.operations.status.report import overview

PREFIX = "/v1/admin"
DOWNLOAD_TYPES = {"jsonl": "application/x-ndjson", "csv": "text/csv"}

_ERASURE_WAIT_S = 20

Run = TypeVar("Run", bound=Callable[[Context, Any], Awaitable[Any]])


class Endpoint(NamedTuple):
    method: str
    path: str
    role: Role  # checked before the body is read; the operation checks it again
    summary: str
    run: Callable[[Context, Any], Awaitable[Any]]

    @property
    def arguments(self) -> type[takes.Nothing]:
        model: type[takes.Nothing] = self.run.__annotations__["a"]
        return model


class Download(NamedTuple):
    content_type: str
    chunks: AsyncIterator[bytes]


ENDPOINTS: list[Endpoint] = []


def _route(route: str, role: Role, summary: str) -> Callable[[Run], Run]:
    """The function's name is the OpenAPI operation's, and the type of its `a` says what it takes."""

    def register(run: Run) -> Run:
        method, path = route.split()
        ENDPOINTS.append(Endpoint(method, PREFIX + path, role, summary, run))
        return run

    return register


@_route("GET /status", Role.VIEWER, "Backlogs, owners, time to clear, and the alerts that are firing")
async def get_status(context: Context, a: takes.Nothing) -> object:
    return await overview(context)


@_route("GET /submissions", Role.VIEWER, "List submissions, newest first; the quarantine is state=quarantined")
async def list_submissions(context: Context, a: takes.Inbox) -> object:
    wanted = InboxFilter(**a.model_dump(exclude={"before", "limit", "reveal"}))
    return await inbox(context, wanted, a.before, a.limit, a.reveal)


@_route("GET /submissions/{id}", Role.VIEWER, "A submission's deliveries and their timelines, by its id or a key")
async def show_submission(context: Context, a: takes.One) -> object:
    return await history.show(context, a.id)


@_route("POST /submissions/{id}/reveal", Role.OPERATOR, "The same, with its values and what its destinations said")
async def reveal_submission(context: Context, a: takes.One) -> object:
    return await history.reveal(context, a.id)


@_route("POST /submissions/{id}/edit", Role.OPERATOR, "Correct a submission; the original is kept")
async def edit_submission(context: Context, a: takes.Edit) -> object:
    return await corrections.edit(context, a.id, a.set, a.remove)


@_route("GET /dead", Role.VIEWER, "List dead deliveries, newest first")
async def list_dead(context: Context, a: takes.Dead) -> object:
    return {"deliveries": await history.dead(context, a.destination, a.reason, a.limit)}


@_route("POST /deliveries/resolve", Role.OPERATOR, "Decide on dead deliveries by hand")
async def resolve(context: Context, a: takes.Resolve) -> object:
    return {"resolved": await controls.resolve(context, a.ids, a.destination, a.decision)}


@_route("POST /deliveries/unresolve", Role.OPERATOR, "Take back the decision that deliveries arrived")
async def unresolve(context: Context, a: takes.Deliveries) -> object:
    return {"unresolved": await corrections.unresolve(context, a.ids, a.destination)}


@_route("POST /destinations/{name}/replay", Role.OPERATOR, "Send dead deliveries again, a small batch first")
async def replay(context: Context, a: takes.Replay) -> object:
    return await _send_again(Replay(context, a.name), a.reasons, a)


@_route("POST /destinations/{name}/resend", Role.OPERATOR, "Send delivered ones again, under new keys")
async def resend(context: Context, a: takes.Resend) -> object:
    return await _send_again(Resend(context, a.name, a.delivered_before), (), a)


async def _send_again(again: Replay, reasons: Sequence[str], a: takes.Replay | takes.Resend) -> object:
    tickets, progress = await again.select(a.selection, reasons, a.limit)
    if not a.dry_run:
        await again.run(tickets, progress, trial=a.first, trial_timeout_s=a.timeout_s)
    return progress.report() | {"requests": [await again.preview(each) for each in tickets[:PREVIEWS] if a.dry_run]}


@_route("POST /destinations/{name}/cancel", Role.OPERATOR, "Withdraw pending or dead deliveries for good")
async def cancel(context: Context, a: takes.Cancel) -> object:
    result = await controls.cancel(context, a.name, a.selection, State(a.state), dry_run=a.dry_run)
    return {"cancelled": result.deliveries, "opt_outs_left": result.opt_outs_left, "dry_run": a.dry_run}


@_route("POST /destinations/{name}/backfill", Role.OPERATOR, "Give a new destination the stored submissions")
async def backfill(context: Context, a: takes.Backfill) -> object:
    number = await controls.backfill(context, a.name, a.selection, dry_run=a.dry_run, even_if_renamed=a.even_if_renamed)
    return {"queued": number, "dry_run": a.dry_run}


@_route("POST /integrations/{name}/pause", Role.OPERATOR, "Pause an integration, and wait until no call is in flight")
async def pause_integration(context: Context, a: takes.Named) -> object:
    return {"paused": True, "confirmed": await controls.set_paused(context, a.name, True)}


@_route("POST /integrations/{name}/resume", Role.OPERATOR, "Resume an integration")
async def resume_integration(context: Context, a: takes.Named) -> object:
    return {"paused": False, "confirmed": await controls.set_paused(context, a.name, False)}


@_route("POST /quarantine/release", Role.OPERATOR, "Deliver submissions that are held")
async def release(context: Context, a: takes.Held) -> object:
    return {"released": await quarantine.release(context, a.selection, a.reason)}


@_route("POST /quarantine/discard", Role.OPERATOR, "Delete submissions that are held")
async def discard(context: Context, a: takes.Held) -> object:
    return {"discarded": await quarantine.discard(context, a.selection, a.reason)}


@_route("GET /batches", Role.VIEWER, "List batches, newest first")
async def list_batches(context: Context, a: takes.Batches) -> object:
    return {"batches": await history.batches(context, a.limit, a.before)}


@_route("GET /batches/{id}", Role.VIEWER, "A batch's counts by destination and state")
async def show_batch(context: Context, a: takes.One) -> object:
    return await history.batch(context, a.id)


@_route("GET /schedules", Role.VIEWER, "List schedules")
async def list_schedules(context: Context, a: takes.Nothing) -> object:
    return await schedules.schedules(context)


@_route("POST /schedules/{name}/run", Role.OPERATOR, "Run a schedule now, and wait until its batch is stored")
async def run_schedule(context: Context, a: takes.Named) -> object:
    return {"batch_id": await schedules.run_schedule(context, a.name)}


@_route("POST /schedules/{name}/pause", Role.OPERATOR, "Pause a schedule")
async def pause_schedule(context: Context, a: takes.Named) -> object:
    await schedules.set_schedule_paused(context, a.name, True)
    return {"paused": True}


@_route("POST /schedules/{name}/resume", Role.OPERATOR, "Resume a schedule")
async def resume_schedule(context: Context, a: takes.Named) -> object:
    await schedules.set_schedule_paused(context, a.name, False)
    return {"paused": False}


@_route("GET /audit", Role.VIEWER, "List who did what, newest first")
async def list_audit(context: Context, a: takes.Audit) -> object:
    return {"entries": await access.audit_log(context, **a.model_dump())}


# These are POSTs even where they only read, since an address in a URL would be in every log on the way.


@_route("POST /people/search", Role.VIEWER, "Find a person's submissions")
async def search(context: Context, a: takes.Search) -> object:
    found, is_complete = await history.submissions_of(context, a.who, a.limit)
    return {"submissions": found, "is_complete": is_complete}


@_route("POST /people/consent", Role.VIEWER, "A person's consents, opt-outs and opt-ins")
async def get_consent(context: Context, a: takes.Address) -> object:
    return await consent.consent_record(context, a.email)


@_route("POST /people/export", Role.ADMIN, "All that is held about a person")
async def export_person(context: Context, a: takes.Person) -> object:
    return await privacy.export_person(context, a.id or a.who or "", by_id=bool(a.id))


@_route("POST /people/erase", Role.ADMIN, "Erase a person's data, and cancel what has not been delivered")
async def erase(context: Context, a: takes.Person) -> object:
    return await privacy.erase(context, a.id or a.who or "", _ERASURE_WAIT_S, by_id=bool(a.id))


@_route("POST /export", Role.ADMIN, "Download submissions with their values")
async def export_submissions(context: Context, a: takes.Export) -> Download:
    found = await export(context, a.selection, a.format, quarantined=a.quarantined)

    async def chunks() -> AsyncIterator[bytes]:
        async for chunk in found.chunks():
            yield chunk
        if found.damaged:  # the status has been sent, so only a broken transfer can still say that some are missing
            raise ForebayError(f"an export left out {len(found.damaged):,} that cannot be read")

    return Download(DOWNLOAD_TYPES[a.format], chunks())
