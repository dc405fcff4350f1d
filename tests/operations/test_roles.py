"""Every operation and every route, tried with every role. Whatever is added must be listed here."""

import importlib
import inspect
import json
import pkgutil
import re
from contextlib import AsyncExitStack
from unittest.mock import Mock

import pytest
from aiohttp import web

import forebay.operations
from forebay.api import add_api, add_management_api
from forebay.config.load import load
from forebay.console import add_console
from forebay.intake.http.app import public_app
from forebay.intake.http.context import AppContext
from forebay.jobs.routes import WorkerRoutes
from forebay.jobs.task_routes import TaskRoutes
from forebay.ledger.submissions.selection import Selection
from forebay.operations.actions.controls import resolve
from forebay.operations.actions.corrections import edit
from forebay.operations.actions.replay import resend
from forebay.operations.context import Actor, Context, NotAllowed, Role
from forebay.operations.declaration import BadArguments
from forebay.rehearsal.simulator import json_reply
from tests.harness.console_client import Console
from tests.harness.front import MULTIPART, form, multipart
from tests.harness.site import API_TOKEN

pytestmark = pytest.mark.asyncio(loop_scope="module")

WORKER, SUBMITTER, VIEWER, READER, OPERATOR, ADMIN = Role
TOKENS = {role: f"the-token-of-the-{role.name.lower()}" for role in Role}
USERS = "".join(f'[users.{r.name.title()}]\nrole = "{r.name.lower()}"\ntoken = "{TOKENS[r]}"\n' for r in Role)
TABLES = f"""{form("contact", "uploads = true")}{USERS}
[jobs.work]
[schedules.nightly]
form = "contact"
cron = "0 3 29 2 *"
items = [{{ data = {{ note = "canary in a schedule" }} }}]
"""

# The command line is these, as an admin.
OPERATIONS = {
    SUBMITTER: "opt_out",
    VIEWER: """audit_choices audit_log batch batches bulk_operation bulk_operations consent_record dead field_names
        held inbox members_of mismatches overview recent_events report schedules schema show submissions_of
        counts dead_letters jobs neighbours open_inbox""",
    READER: "add_gists search_text uploaded_file digest preview reveal samples with_replies",
    OPERATOR: """backfill cancel cancel_bulk cancel_group continue_bulk discard dismiss_mismatches edit
        pause_integration pause_schedule previews_of reconcile release remove_job repair repair_mismatches replay
        replay_group resend resend_one resolve resume_integration resume_schedule run_schedule spam
        unresolve""",
    ADMIN: "erase export export_inbox export_person opt_in retire_keys",
}

# A row is the role needed, the request, its body, and the status that it gets if allowed, unless that is a success.
# `{dead}`, `{delivered}`, `{marked}` and `{held}` stand for a submission in that state.
ANA, RUN = "canary@example.com", "00000000-0000-0000-0000-000000000000.1"
NO_TASK = RUN.partition(".")[0]
# In a tuple of roles, these two stand only for themselves, and the last role also for those above it.
PROGRAMS = WORKER, SUBMITTER
PUBLIC_API = [
    (SUBMITTER, "POST /v1/forms/contact/submissions", {"n": 1}),
    (SUBMITTER, "POST /v1/forms/contact/batches", {"items": [{"data": {"n": 1}}]}),
    (SUBMITTER, "GET /v1/submissions/{dead}"),
    (SUBMITTER, "GET /v1/submissions/{delivered}"),
    (SUBMITTER, "GET /v1/batches/{batch}"),
    (SUBMITTER, "POST /v1/opt-outs", {"email": "canary-2@example.com"}),
    (ADMIN, "POST /v1/opt-ins", {"email": "canary-2@example.com"}),
    (WORKER, "GET /v1/jobs/work/worker", None, 400),
    (WORKER, f"GET /v1/runs/{RUN}/steps", None, 409),
    (WORKER, f"POST /v1/runs/{RUN}/steps", {"name": "x"}, 409),
    (WORKER, f"POST /v1/runs/{RUN}/submissions", {"form": "contact", "key": "x", "data": {"n": 1}}, 409),
    ((*PROGRAMS, VIEWER), "POST /v1/jobs/work/tasks", {"tasks": [{"data": {"n": 1}}]}),
    ((*PROGRAMS, READER), f"GET /v1/tasks/{NO_TASK}", None, 404),
    ((*PROGRAMS, OPERATOR), f"POST /v1/tasks/{NO_TASK}/cancel", None, 404),
]
MANAGEMENT_API = [
    (VIEWER, "GET /v1/admin/status"),
    (VIEWER, "GET /v1/admin/submissions"),
    (VIEWER, "GET /v1/admin/submissions?state=quarantined"),
    (READER, "GET /v1/admin/submissions?reveal=true"),
    *((VIEWER, f"GET /v1/admin/submissions/{{{state}}}") for state in ("dead", "delivered", "marked", "held")),
    (READER, "POST /v1/admin/submissions/{dead}/reveal"),
    (OPERATOR, "POST /v1/admin/submissions/{dead}/edit", {"set": {"n": 2}}),
    (READER, "POST /v1/admin/submissions/search", {"text": "canary"}),
    (VIEWER, "GET /v1/admin/dead"),
    (VIEWER, "GET /v1/admin/schema"),
    (READER, "POST /v1/admin/destinations/hook/preview"),
    (OPERATOR, "POST /v1/admin/destinations/hook/preview", {"with": "# no change"}),
    (OPERATOR, "POST /v1/admin/deliveries/resolve", {"ids": ["{dead}"], "decision": "cancelled"}),
    (OPERATOR, "POST /v1/admin/deliveries/unresolve", {"ids": ["{marked}"]}),
    (OPERATOR, "POST /v1/admin/destinations/hook/replay", {"dry_run": True}),
    (OPERATOR, "POST /v1/admin/destinations/hook/resend", {"ids": ["{delivered}"]}),
    (OPERATOR, "POST /v1/admin/destinations/hook/cancel", {"ids": ["{dead}"], "state": "dead"}),
    (OPERATOR, "POST /v1/admin/destinations/hook/backfill"),
    (VIEWER, "GET /v1/admin/bulk-operations"),
    (VIEWER, "GET /v1/admin/bulk-operations/{bulk}"),
    *((OPERATOR, f"POST /v1/admin/bulk-operations/{{bulk}}/{action}") for action in ("continue", "cancel")),
    (OPERATOR, "POST /v1/admin/integrations/work/pause"),
    (OPERATOR, "POST /v1/admin/integrations/work/resume"),
    (OPERATOR, "POST /v1/admin/quarantine/release", {"ids": ["{held}"]}),
    (OPERATOR, "POST /v1/admin/quarantine/discard", {"ids": ["{held}"]}),
    (OPERATOR, "POST /v1/admin/quarantine/spam", {"ids": ["{delivered}"]}),
    (VIEWER, "GET /v1/admin/batches"),
    (VIEWER, "GET /v1/admin/batches/{batch}"),
    (VIEWER, "POST /v1/admin/report", {"format": "csv"}),
    (READER, "POST /v1/admin/report", {"by": ["n"]}),
    (VIEWER, "GET /v1/admin/mismatches"),
    *((OPERATOR, f"POST /v1/admin/mismatches/{action}", {"all": True}) for action in ("repair", "dismiss")),
    (VIEWER, "GET /v1/admin/jobs"),
    (OPERATOR, "POST /v1/admin/jobs/work/remove", None, 409),
    (VIEWER, "GET /v1/admin/schedules"),
    *((OPERATOR, f"POST /v1/admin/schedules/nightly/{action}") for action in ("pause", "resume", "run")),
    (VIEWER, "GET /v1/admin/audit?limit=200"),
    (VIEWER, "POST /v1/admin/people/search", {"who": ANA}),
    (VIEWER, "POST /v1/admin/people/consent", {"email": "canary-2@example.com"}),
    (READER, "POST /v1/admin/people/consent", {"email": ANA, "reveal": True}),
    (ADMIN, "POST /v1/admin/people/export", {"who": ANA}),
    (ADMIN, "POST /v1/admin/people/erase", {"id": "{delivered}"}),
    (ADMIN, "POST /v1/admin/export", {"format": "csv"}),
]
GROUP = {"destination": "hook", "reason": "rejected"}
CONSOLE = [
    *((VIEWER, f"GET /{page}") for page in ("", "sign-in", "destinations/hook", "dead", "submissions", "quarantine")),
    *((VIEWER, f"GET /{page}") for page in ("batches", "batches/{batch}", "schedules", "audit", "search?id={dead}")),
    *((VIEWER, f"GET /submissions/{{{state}}}") for state in ("dead", "delivered", "marked", "held")),
    (READER, "GET /submissions/{dead}/files/{dead}", None, 404),
    (OPERATOR, "GET /submissions/{dead}/edit"),
    (VIEWER, "POST /search", {"wanted": "canary"}),
    *((VIEWER, f"GET /{page}") for page in ("reports", "reports.csv", "mismatches")),
    (READER, "GET /reports.csv?field=n"),
    *((OPERATOR, f"POST /mismatches/{action}", {"key": "{delivered}"}) for action in ("repair", "dismiss")),
    (VIEWER, "POST /search", {"wanted": ANA}),
    (ADMIN, "POST /export"),
    (OPERATOR, "POST /dead/ticked/cancelled", {"{dead}": "ticked"}),
    (OPERATOR, "POST /integrations/work/pause"),
    (OPERATOR, "POST /integrations/work/resume"),
    (OPERATOR, "POST /deliveries/{dead}/replay", {"destination": "hook"}),
    (OPERATOR, "POST /deliveries/{dead}/cancelled"),
    (OPERATOR, "POST /deliveries/{marked}/undo"),
    (OPERATOR, "POST /deliveries/{delivered}/again", {"destination": "hook"}),
    (OPERATOR, "POST /submissions/{dead}/edit"),
    (OPERATOR, "GET /destinations/hook/resend?began=2100-01-01T00:00"),
    (OPERATOR, "POST /destinations/hook/resend", {"began": "2020-01-01T00:00"}),
    (READER, "GET /destinations/hook/preview"),
    (READER, "POST /destinations/hook/preview"),
    (OPERATOR, "POST /dead/replay", GROUP),
    *((VIEWER, f"GET /{page}") for page in ("bulk-operations", "bulk-operations/{bulk}")),
    *((OPERATOR, f"POST /bulk-operations/{{bulk}}/{action}") for action in ("continue", "cancel")),
    (OPERATOR, "POST /dead/cancel", GROUP),
    (OPERATOR, "POST /quarantine/release", {"{held}": "ticked"}),
    (OPERATOR, "POST /quarantine/{held}/discard"),
    (OPERATOR, "GET /spam"),
    (OPERATOR, "POST /spam", {"{delivered}": "ticked"}),
    (OPERATOR, "POST /schedules/nightly/pause"),
    (OPERATOR, "POST /schedules/nightly/resume"),
    (OPERATOR, "POST /schedules/nightly/run"),
]
# The public listener's other routes take no token. They serve a file only by the link in its submission's data.
TRIED_ELSEWHERE = {("POST", "/sign-in"), ("POST", "/sign-out"), ("GET", "/openapi.json")}

LEAD_DATA = re.compile(r"(?i)canary|/f/\w+/files/")


def every_operation():
    for found in pkgutil.walk_packages(forebay.operations.__path__, "forebay.operations."):
        module = importlib.import_module(found.name)
        for name, member in vars(module).items():
            is_own = getattr(member, "__module__", None) == found.name != Context.__module__
            if is_own and name[0] != "_" and inspect.isfunction(member):
                parameters = list(inspect.signature(member).parameters.values())
                if parameters and parameters[0].annotation is Context:
                    yield name, member, parameters[1:]


async def test_every_operation_refuses_a_lower_role_before_it_touches_anything():
    needed = {name: role for role, names in OPERATIONS.items() for name in names.split()}
    assert {name for name, *_ in every_operation()} == needed.keys()

    for name, operation, parameters in every_operation():
        for role in Role:
            if name == "schema" and role.includes(needed[name]):
                continue  # it needs neither a configuration nor a ledger
            # With no configuration and no ledger, an operation that passes the role check fails in another way.
            with pytest.raises(
                (AttributeError, TypeError, BadArguments) if role.includes(needed[name]) else NotAllowed
            ):
                await operation(Context(None, None, Actor("tester", role)), **dict.fromkeys(p.name for p in parameters))


async def test_every_route_is_listed(front):
    context = AppContext(load(front.instance.config), await front.site.ledger(), spool=Mock())
    jobs_routes = WorkerRoutes(context, Mock(), Mock()).routes, TaskRoutes(context, Mock()).routes
    add_api(public := public_app(context), context, *jobs_routes)
    add_management_api(admin := web.Application(), context.config, context.ledger)
    add_console(admin, context.config, context.ledger, Mock(), Mock())
    guarded = [each for each in public.router.routes() if each.resource.canonical.startswith("/v1/")]
    tried = [
        row[1].partition("?")[0].replace("{", "").replace("}", "") for row in PUBLIC_API + MANAGEMENT_API + CONSOLE
    ]

    def is_tried(route):
        pattern = route.resource.get_info().get("pattern") or re.compile(re.escape(route.resource.canonical))
        return any(method == route.method and pattern.fullmatch(path) for method, path in map(str.split, tried))

    routes = [each for each in (*guarded, *admin.router.routes()) if each.method not in ("HEAD", "*")]
    assert {(each.method, each.resource.canonical) for each in routes if not is_tried(each)} == TRIED_ELSEWHERE


class Leads:
    """Submissions with a canary wherever lead data can be: fields, a file, the page, an edit, a reply and a result."""

    def __init__(self, front):
        self._front, self._site, self._shared = front, front.site, {}
        front.api.fault = lambda call: (
            json_reply(422, {"errors": [{"field": "note", "message": "the canary reply"}]})
            if b"canary to refuse" in call.body
            else json_reply(200, {"id": "canary-result"})
        )

    async def fill(self, text, *, to_change):
        for state in set(re.findall(r"\{(\w+)\}", text)):
            if to_change or state not in self._shared:
                made = await self._make(state)
                made = made if to_change else self._shared.setdefault(state, made)
            text = text.replace(f"{{{state}}}", made if to_change else self._shared[state])
        return text

    async def _make(self, state):
        if state == "bulk":
            ids = [await self._make("delivered") for _ in range(2)]
            context = Context(load(self._front.instance.config), await self._site.ledger(), Actor("tester", ADMIN))
            return (await resend(context, "hook", Selection(ids=ids), limit=1))["id"]
        if state == "batch":
            return (await self._site.batch([{"data": {"email": ANA, "note": "canary to refuse"}}]))["batch_id"]
        note = "canary" if state == "delivered" else "canary to refuse"
        pairs = [("email", ANA), ("note", note), ("cv", ("canary.txt", b"canary")), ("first", "canary at first")]
        headers = MULTIPART | {"Referer": "https://example.com/canary", "User-Agent": "canary"}
        lead = (await self._front.post(multipart(pairs + [("_gotcha", "canary")] * (state == "held")), headers))["id"]
        context = Context(load(self._front.instance.config), await self._site.ledger(), Actor("tester", ADMIN))
        if state != "held":
            await self._site.outcome(lead)
        await edit(context, lead, {"first": "canary at last"})
        if state == "marked":
            await resolve(context, [lead], "delivered")
        return lead


@pytest.fixture(scope="module")
def leads(front):
    return Leads(front)


async def try_all(rows, role, leads, send):
    """Returns the requests whose replies held lead data. `role` is None for someone who may do none of it."""
    revealing = set()
    for needed, request, body, status in ((*row, None, None)[:4] for row in rows):
        *exactly, lowest = needed if isinstance(needed, tuple) else [needed]
        is_allowed = role is not None and (role in exactly or role.includes(lowest))
        to_change = is_allowed and request.startswith("POST")
        filled, body = json.loads(await leads.fill(json.dumps([request, body]), to_change=to_change))
        async with send(*filled.split(), body) as reply:
            text = f"{await reply.text()}{[(each.url, each.headers) for each in (*reply.history, reply)]}"
        expected = ([status] if status else [200, 202]) if is_allowed else [403]
        assert reply.status in expected, (request, text[-1500:])
        if LEAD_DATA.search(text):
            revealing.add(request)
    return revealing


def bearing(token, url, site):
    return lambda method, path, body: site.http.request(
        method, url + path, json=body, headers={"Authorization": f"Bearer {token}"}
    )


@pytest.mark.parametrize("role", Role, ids=lambda role: role.name)
async def test_the_api(front, leads, role):
    public, admin = (bearing(TOKENS[role], url, front.site) for url in (front.instance.url, front.instance.admin_url))

    assert await try_all(PUBLIC_API, role, leads, public) == set()
    assert await try_all(MANAGEMENT_API, role, leads, admin) == {
        request
        for needed, request in (
            (READER, "GET /v1/admin/submissions?reveal=true"),
            (READER, "POST /v1/admin/submissions/{dead}/reveal"),
            (OPERATOR, "POST /v1/admin/quarantine/spam"),
            (READER, "POST /v1/admin/submissions/search"),
            (ADMIN, "POST /v1/admin/people/export"),
            (ADMIN, "POST /v1/admin/export"),
        )
        if role.includes(needed)
    }


async def test_an_applications_token_has_the_public_api_and_no_more(front, leads):
    public, admin = (bearing(API_TOKEN, url, front.site) for url in (front.instance.url, front.instance.admin_url))

    assert await try_all(PUBLIC_API, ADMIN, leads, public) == set()
    assert await try_all(MANAGEMENT_API, None, leads, admin) == set()


async def test_no_route_answers_without_a_token_and_none_manages_from_the_public_listener(front):
    instance, admin = front.instance, {"Authorization": f"Bearer {TOKENS[ADMIN]}"}
    for rows, url, headers, status in (
        (PUBLIC_API, instance.url, {}, 401),
        (MANAGEMENT_API + CONSOLE, instance.admin_url, {}, 401),
        (MANAGEMENT_API, instance.url, admin, 404),
    ):
        for method, path in (re.sub(r"[{}]", "", row[1]).split() for row in rows):
            async with front.site.http.request(method, url + path, headers=headers) as reply:
                assert reply.status == status, path


@pytest.mark.parametrize("role", [VIEWER, READER, OPERATOR, ADMIN], ids=lambda role: role.name)
async def test_the_console(front, leads, role):
    await leads.fill("{dead} {held}", to_change=True)  # the lists come first, and would else be empty in a run alone
    async with Console(front.instance, TOKENS[role]) as console:

        def send(method, path, body):
            return console.http.request(method, path, data={"csrf": console.csrf} | (body or {}))

        revealing = await try_all(CONSOLE, role, leads, send)
        async with console.http.get("/metrics") as reply:
            assert not LEAD_DATA.search(await reply.text())

    assert (
        revealing == set()
        if role is VIEWER
        else {"GET /submissions/{dead}", "GET /submissions", "GET /dead"} <= revealing
    )


async def test_a_viewer_cannot_use_an_operators_link_to_a_search(front, leads):
    async with AsyncExitStack() as stack:
        operator, viewer = [
            await stack.enter_async_context(Console(front.instance, TOKENS[r])) for r in (OPERATOR, VIEWER)
        ]
        await leads.fill("{dead}", to_change=False)
        async with operator.http.post("/search", data={"csrf": operator.csrf, "wanted": "canary"}) as revealed:
            assert LEAD_DATA.search(await revealed.text())
        async with viewer.http.get(revealed.url.path_qs) as reply:
            assert not LEAD_DATA.search(await reply.text())
