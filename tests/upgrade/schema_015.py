"""What the second release added to the store: job steps, replies, order, the spool, edits, renames and users."""

import asyncio
import json
from collections import Counter
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path

import aiohttp

from forebay.rehearsal.http_api import HttpApi
from forebay.rehearsal.simulator import ActThenDrop, Reply, json_reply
from forebay.rehearsal.vendors.close import CloseApi
from tests.connectors.http.people_api import PeopleApi
from tests.harness import database_faults
from tests.harness.database_faults import connected
from tests.harness.editing import edit, hang_up
from tests.harness.receiver import received, script, writes
from tests.harness.site import FOREBAY
from tests.harness.waiting import eventually
from tests.harness.workers import Workers
from tests.upgrade.schema_004 import download, lead

USER_TOKEN = "the-token-of-the-user-named-support"
LARGE_FILE = bytes(range(256)) * 1030  # just too large for one spool message
NEVER_SETTLES = 'settle = "36500d"'  # so a write is still unclear however old the snapshot is
PAUSED = ("shop", "warehouse", "close", "people", "invoice")
CUSTOMERS, ORDERS = 3, 60  # enough orders for the release to put several in one message


def keyed(name):
    return {"Idempotency-Key": name}


def renamed(group, old, new):
    return {f"[{group}.{old}]": f'[{group}.{new}]\nprevious_names = ["{old}"]'}


# The release finishes these renames, and `previous_names` is then taken out of the file.
FINISHED = (
    renamed("forms", "enquiry", "question")
    | renamed("destinations", "desk", "helpdesk")
    | {'destinations = ["desk"]': 'destinations = ["helpdesk"]'}
)
TIDIED = {'previous_names = ["enquiry"]': "", 'previous_names = ["desk"]': ""}
# The release is killed when it has moved the form and the destination's deliveries, but nothing else.
HALF_DONE = (
    renamed("forms", "offer-request", "quote")
    | renamed("destinations", "sales", "pipeline")
    | renamed("integrations", "warehouse", "depot")
    | {'destinations = ["sales"]': 'destinations = ["pipeline"]', 'integration = "warehouse"': 'integration = "depot"'}
)
# These renames come with the upgrade itself.
NOT_BEGUN = (
    renamed("forms", "feedback", "review")
    | renamed("destinations", "board", "wall")
    | {'destinations = ["board"]': 'destinations = ["wall"]'}
)


@dataclass
class Part:
    api: HttpApi
    close: CloseApi
    people: PeopleApi
    ids: dict = field(default_factory=dict)

    @classmethod
    async def start(cls, stack):
        simulators = HttpApi(latency=0.01), CloseApi(quotas=()), PeopleApi()
        return cls(*[await stack.enter_async_context(each) for each in simulators])

    def tables(self):
        forms = {
            "order": ["orders"],
            "account": ["register", "welcome"],
            "application": ["files"],
            "enquiry": ["desk"],
            "offer-request": ["sales"],
            "feedback": ["board"],
            "receipts": ["mailer"],
            "reports": ["reporter"],
            "prospect": ["leads"],
            "member": ["person"],
        }
        at_shop = {
            "orders": 'order_by = "{{ data.customer }}"',
            "welcome": 'after = "register"\nbody = { id = "{{ id }}", account = "{{ results.register.json.id }}" }',
        } | dict.fromkeys(["files", "desk", "board", "reporter"], "")
        destinations = {name: f'integration = "shop"\n{more}' for name, more in at_shop.items()} | {
            "register": 'integration = "registry"',
            "mailer": 'integration = "registry"',
            "sales": 'integration = "warehouse"',
        }
        return "\n".join(
            [
                *(
                    f"[forms.{n}]\ndestinations = {json.dumps(d)}\npublic = true\nuploads = true"
                    for n, d in forms.items()
                ),
                *(f'[destinations.{name}]\npath = "/{name}"\n{text}' for name, text in destinations.items()),
                *(
                    f'[integrations.{name}]\ntype = "http"\nbase_url = "{self.api.url}"'
                    for name in ("shop", "registry", "warehouse")
                ),
                *(
                    f'[schedules.{name}]\nform = "reports"\ncron = "0 0 29 2 *"\nitems = [{{ data = {{ n = 1 }} }}]'
                    for name in ("leap-day", "on-hold")
                ),
                self.people.tables(destination=NEVER_SETTLES)
                .replace("integrations.crm", "integrations.people")
                .replace('"crm"', '"people"'),
                f"""
                [integrations.close]
                type = "close"
                base_url = "{self.close.url}"
                api_key = "{self.close.api_key}"
                [destinations.leads]
                integration = "close"
                {NEVER_SETTLES}
                [jobs.invoice]
                [forms.invoice]
                public = true
                [users.support]
                role = "operator"
                token = "{USER_TOKEN}"
                """,
            ]
        )

    def tables_afterwards(self):
        text = self.tables()
        for changes in (FINISHED, TIDIED, HALF_DONE, NOT_BEGUN):
            for old, new in changes.items():
                text = text.replace(old, new)
        return text

    async def fill(self, site, old, program):
        async def cli(*arguments):
            return json.loads(await asyncio.to_thread(old.process.cli, *arguments, "--json"))

        await self._fill_history(site, cli)
        await self._fill_jobs(site, program)
        await self._fill_crms(site)
        await self._pause(site, old)
        await self._fill_backlogs(site, old, cli)
        shown = ("rejected order", "account", "edited", "charged", "erased")
        notes = {
            "shown": {name: timeless(await cli("show", self.ids[name], "--reveal")) for name in shown},
            "schedules": schedules_in(await cli("schedule", "list")),
            "session": await sign_in(old),
            "audit": audit_in(await cli("audit")),
        }
        await self._fill_renames(site, old)
        await self._fill_spool(site, old)
        # An encrypted record holds the newer post's time of receipt, so restoring a snapshot must not shift these.
        return notes | {"later_ids": self.ids, "keep_time_of_receipt": [self.ids["old"], self.ids["new"]]}

    async def _post(self, site, name, form, data, *, ends_at=None):
        self.ids[name] = await site.post(data, form=form, headers=keyed(name))
        if ends_at:
            await site.outcome(self.ids[name], ends_at)

    async def _fill_history(self, site, cli):
        self.api.fault = script(json_reply(422, {"error": "no such product"}))
        await self._post(site, "rejected order", "order", {"customer": "other", "n": 0}, ends_at="orders")
        for form, destination in {"enquiry": "desk", "offer-request": "sales", "feedback": "board"}.items():
            await self._post(site, f"delivered {form}", form, lead(form), ends_at=destination)
        await self._post(site, "erased", "enquiry", lead("erased"), ends_at="desk")
        await cli("erase", "erased@example.com")

    async def _fill_jobs(self, site, program):
        async with working(site, program) as workers:
            await self._post(site, "charged", "invoice", {"n": 1, "needs_approval": True}, ends_at="invoice")
        assert workers.numbers("charge") == [1]
        await eventually(lambda: received(self.api, "/mailer"))

    async def _fill_crms(self, site):
        """Each CRM has two creates whose outcome is unclear. At one, an older post is dead and a newer delivered."""
        self.people.fault = script(Reply(400))
        for plan in ("old", "new"):
            await self._post(site, plan, "member", {"email": "member@example.com", "plan": plan}, ends_at="person")
        self.people.search_lag = self.close.quirks.search_lag = 3600
        self.people.fault = lambda call: ActThenDrop() if call.method == "POST" else None
        self.close.fault = lambda call: (
            ActThenDrop() if call.route.endswith("/lead/") and call.method == "POST" else None
        )
        for name in ("shown", "hidden"):
            await self._post(site, f"{name} member", "member", lead(name) | {"plan": "trial"})
            await self._post(site, f"{name} prospect", "prospect", lead(name))
        await eventually(lambda: len(self.people.people) == 3 and len(self.close.account.leads) == 2)

    async def _pause(self, site, old):
        for integration in PAUSED:
            await as_support(site, old, f"integrations/{integration}/pause")
        async with connected(site) as connection:  # the owner learns of a pause when it renews its leases
            latest = await connection.fetchval("select max(expires_at) + interval '0.5 s' from lease")
            await eventually(lambda: connection.fetchval("select min(expires_at) > $1 from lease", latest))

    async def _fill_backlogs(self, site, old, cli):
        await self._post(site, "account", "account", lead("account"), ends_at="register")
        await self._post(site, "edited", "application", lead("mistyped"))
        await cli("edit", self.ids["edited"], "email=corrected@example.com")
        await self._post(site, "waiting job", "invoice", {"n": 2})
        for form in ("enquiry", "offer-request", "feedback"):
            await self._post(site, f"waiting {form}", form, lead(f"waiting-{form}"))
        await site.batch([{"data": {"customer": f"c{n % CUSTOMERS}", "n": n}} for n in range(ORDERS)], form="order")
        await cli("schedule", "run", "leap-day")
        await as_support(site, old, "schedules/on-hold/pause")

    async def _fill_renames(self, site, old):
        edit(old, FINISHED)
        await hang_up(old)
        await eventually(lambda: len(old.events("renamed")) == 2)
        edit(old, TIDIED)
        await hang_up(old)
        # A post that PostgreSQL refuses stays in the table `spool_piece`.
        async with connected(site) as connection:
            await connection.execute("alter table upload add constraint refused check (false) not valid")
            async with database_faults.locked(site, "click"):
                await self._post(site, "kept", "application", with_file("kept", b"small"))
            await eventually(lambda: old.events("a spooled post cannot be stored, and is kept"))
            # A destination's rename changes this table after its deliveries, and before its counters.
            async with database_faults.locked(site, "expiry_warning", "share"):
                edit(old, HALF_DONE)
                await hang_up(old)
                await eventually(
                    lambda: connection.fetchval("select count(*) = 2 from delivery where destination = 'pipeline'")
                )
                old.process.kill()
            await connection.execute("alter table upload drop constraint refused")

    async def _fill_spool(self, site, old):
        async with database_faults.stopped(site):
            await old.start()
            await self._post(site, "spooled", "feedback", lead("spooled"))
            await self._post(site, "spooled large", "application", with_file("large", LARGE_FILE))
            self.ids["spooled repeat"] = await site.post(
                lead("feedback"), form="feedback", headers=keyed("delivered feedback")
            )
            assert await old.stop() == 0

    async def verify(self, site, new, notes):
        self.ids = notes["later_ids"]
        await self._plant_records(site)
        await self._verify_records(site, new, notes)
        for integration in ("shop", "depot", "close", "people", "invoice"):
            assert (await site.status())["integrations"][integration]["paused"]
            await as_support(site, new, f"integrations/{integration}/resume")
        await self._verify_backlogs(site)
        await self._verify_renames(site)
        await self._verify_jobs(site)
        await self._verify_crms(site)

    async def _plant_records(self, site):
        """A snapshot holds no vendor's records. Of each CRM's two unclear creates, only one shows in a search."""
        self.close.quirks.search_lag = 0
        self.close.plant("shown@example.com")
        for name, plan in {"member": "new", "shown": "trial"}.items():
            await site.http.post(f"{self.people.url}/persons", json={"email": f"{name}@example.com", "plan": plan})

    async def _verify_records(self, site, new, notes):
        names = list(notes["shown"])
        ran = await asyncio.gather(*(site.cli("show", self.ids[name], "--reveal", "--json") for name in names))
        for name, each in zip(names, ran, strict=True):
            assert timeless(each.json()) == notes["shown"][name]
        assert schedules_in((await site.cli("schedule", "list", "--json")).json()) == notes["schedules"]
        assert audit_in((await site.cli("audit", "--json")).json())[: len(notes["audit"])] == notes["audit"]
        async with site.http.get(f"{new.admin_url}/audit", cookies=notes["session"], allow_redirects=False) as reply:
            assert reply.status == 200, "a user who had signed in is still signed in"
        person = (await site.cli("export-person", "corrected@example.com")).json()
        assert [each["id"] for each in person["submissions"]] == [self.ids["edited"]]

    async def _verify_backlogs(self, site):
        ids, api = self.ids, self.api

        def sent(route):
            return [call.json() for call in writes(api) if call.route == route]

        await eventually(
            lambda: [len(sent(r)) for r in ("/orders", "/files", "/welcome", "/reporter")] == [ORDERS, 3, 1, 1]
        )
        for customer in range(CUSTOMERS):
            orders = [each["data"]["n"] for each in sent("/orders") if each["data"]["customer"] == f"c{customer}"]
            assert orders == list(range(customer, ORDERS, CUSTOMERS))
        assert sent("/welcome")[0]["account"].startswith("rec_") and not sent("/register")
        files = {each["id"]: each["data"] for each in sent("/files")}
        assert files[ids["edited"]] == lead("mistyped") | {"email": "corrected@example.com"}
        assert await download(site, files[ids["kept"]]["file"]) == b"small"
        assert await download(site, files[ids["spooled large"]]["file"]) == LARGE_FILE

    async def _verify_renames(self, site):
        ids = self.ids
        assert (await site.get(f"/v1/submissions/{ids['spooled repeat']}"))["id"] == ids["delivered feedback"]
        for old_form, form, path, destination, also in [
            ("enquiry", "question", "/desk", "helpdesk", []),
            ("offer-request", "quote", "/sales", "pipeline", []),
            ("feedback", "review", "/board", "wall", [ids["spooled"]]),
        ]:
            first, waiting = ids[f"delivered {old_form}"], [ids[f"waiting {old_form}"], *also]
            assert await site.post(lead(old_form), form=form, headers=keyed(f"delivered {old_form}")) == first
            for each in (first, *waiting):
                assert (await site.outcome(each, destination))["state"] == "delivered"
                assert (await site.get(f"/v1/submissions/{each}"))["form"] == form
            assert received(self.api, path) == Counter(waiting)
        totals = {"question": 3, "quote": 2, "review": 3}, {"helpdesk": 3, "pipeline": 2, "wall": 3}
        await site.until(
            lambda report: (
                (
                    {name: report["forms"][name] for name in totals[0]},
                    {name: report["destinations"][name]["delivered"] for name in totals[1]},
                )
                == totals
            )
        )

    async def _verify_jobs(self, site):
        async with working(site, FOREBAY) as workers:
            (workers.folder / "approved").touch()
            await site.cli("replay", "invoice")
            for name in ("charged", "waiting job"):
                assert (await site.outcome(self.ids[name], "invoice"))["state"] == "delivered"
        assert (workers.numbers("charge"), workers.numbers("book")) == ([2], [1, 2])
        report = await site.until(lambda report: report["destinations"]["mailer"]["delivered"] >= 2)
        assert report["forms"]["receipts"] == 2, "the replayed job did not submit its follow-up again"

    async def _verify_crms(self, site):
        ids = self.ids
        await site.cli("replay", "person")
        for name, destination in {"shown member": "person", "old": "person", "shown prospect": "leads"}.items():
            assert (await site.outcome(ids[name], destination))["state"] == "delivered"

        async def was_looked_for_and_waits(crm, name, destination):
            was_looked_for = any("hidden" in f"{call.path}{call.body}" for call in crm.calls)
            return was_looked_for and (await site.delivery(ids[name], destination))["state"] == "pending"

        await eventually(lambda: was_looked_for_and_waits(self.people, "hidden member", "person"))
        await eventually(lambda: was_looked_for_and_waits(self.close, "hidden prospect", "leads"))
        assert [(each["email"], each["plan"]) for each in self.people.people.values()] == [
            ("member@example.com", "new"),
            ("shown@example.com", "trial"),
        ]
        assert len(self.close.account.leads) == 1


@asynccontextmanager
async def working(site, program):
    """A worker for the job in app.py, with a new folder for what it writes down."""
    (folder := site.folder / f"worker{len(site.instances)}").mkdir()
    workers = Workers(site, folder)
    worker = workers.launch(program, "work", "app:worker", "--url", site.url, cwd=Path(__file__).parent)
    try:
        yield workers
    finally:
        worker.kill()
        print(f"--- a worker\n{worker.log()[-3000:]}")


async def as_support(site, instance, path):
    headers = {"Authorization": f"Bearer {USER_TOKEN}"}
    async with site.http.post(f"{instance.admin_url}/v1/admin/{path}", headers=headers) as reply:
        assert reply.status == 200, await reply.text()


async def sign_in(instance):
    async with aiohttp.ClientSession() as http:
        reply = await http.post(f"{instance.admin_url}/sign-in", data={"token": USER_TOKEN}, allow_redirects=False)
        return {name: cookie.value for name, cookie in reply.cookies.items()}


def with_file(name, content):
    form = aiohttp.FormData(lead(name))
    form.add_field("file", content, filename="file.bin")
    return form


def timeless(submission):
    """What `show --reveal` says, without the times, which restoring a snapshot shifts."""
    step_fields = ("outcome", "status", "cause", "request", "reply")
    return {
        "data": submission["data"],
        "earlier_versions": [each["data"] for each in submission.get("earlier_versions", ())],
        "deliveries": {
            each["key"]: [
                each["state"],
                each["reason"],
                each.get("result"),
                [[step.get(name) for name in step_fields] for step in each["history"]],
            ]
            for each in submission["deliveries"]
        },
    }


def schedules_in(listing):
    return {name: [each["next_tick"] is None, each["last_batch_id"]] for name, each in listing.items()}


def audit_in(entries):
    return [[each["actor"], each["action"], each["subject"]] for each in reversed(entries)]
