"""Every item of a listing arrives, however its API pages and however it marks the end."""

from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest

from forebay.intake.schedules.listing import SourceFault
from forebay.ledger.cluster.schedules import Ticks
from forebay.rehearsal.simulator import Reply, Simulator, json_reply
from tests.harness.editing import reload
from tests.harness.site import one_hook
from tests.harness.waiting import eventually
from tests.intake.test_schedules import listed, runs

ENDINGS = {
    "404": Reply(404),
    "400": json_reply(400, {"code": "invalid_page_number"}),
    "204": Reply(204),
    "null": Reply(200, body=b"null"),
    "null-list": json_reply(200, {"data": None}),
    "no-key": json_reply(200, {"kind": "list"}),
}
BY_PAGE, BY_CURSOR = 'page_parameter = "page"', 'next_field = "cursor", cursor_parameter = "cursor"'
SOURCES = {
    "scroll": ("", BY_CURSOR),
    "from-0": ("", BY_PAGE),
    "from-1": ("?page=0", BY_PAGE),
    "search": ("", 'body = { since = "{{ last.unix }}" }, next_field = "cursor", cursor_parameter = "paging.after"'),
    "search-by-query": ("?page=1", f"body = {{ since = 1 }}, {BY_PAGE}"),
    **dict.fromkeys(ENDINGS, ("", BY_PAGE)),
}


class Listings(Simulator):
    """Lists 50 items, 20 at a time. The last part of the path names the API's way of paging."""

    def __init__(self):
        super().__init__()
        self.scrolled = Counter()

    def handle(self, call):
        style, cursor = call.segments[-1], None
        if style.startswith("search") and (call.method != "POST" or not isinstance(call.json()["since"], int)):
            return Reply(405)
        if style == "scroll":
            index = self.scrolled[call.route] = self.scrolled[call.route] + 1 if "cursor" in call.query else 0
            cursor = "always-the-same"
        elif style == "search":
            index = call.json().get("paging", {}).get("after", 0)
            cursor = index + 1 if index < 2 else None
        else:
            index = max(int(call.query.get("page", 0)) - (style != "from-0"), 0)
        items = [{"id": n, "from": call.route} for n in range(50)[20 * index : 20 * index + 20]]
        return ENDINGS[style] if not items and style in ENDINGS else json_reply(200, {"data": items, "cursor": cursor})


@pytest.fixture
async def listings(stack):
    return await stack.enter_async_context(Listings())


async def test_all_fifty_items_arrive_directly_and_through_an_integration(site, api, listings):
    text, routes = one_hook(api) + f'[integrations.lists]\ntype = "http"\nbase_url = "{listings.url}"\n', {}
    for style, (query, paging) in SOURCES.items():
        for way, start in (("direct", f'url = "{listings.url}'), ("owner", 'integration = "lists", url = "')):
            routes[f"{way}-{style}"] = route = f"/{way}/{style}"
            source = f'{{ {start}{route}{query}", items_field = "data", rate = "1000/s", {paging} }}'
            text += f'[schedules.{way}-{style}]\nform = "contact"\ncron = "0 0 1 1 *"\nsource = {source}\n'
    await site.start(text)
    ticks = Ticks(await site.ledger())

    for name in routes:
        await ticks.look(name)
        await ticks.request(name)
    await eventually(lambda: len(runs(site)) == len(routes))
    await site.settled()

    arrived = Counter((data["from"], data["id"]) for data in (call.json()["data"] for call in api.calls))
    assert arrived == Counter((route, n) for route in routes.values() for n in range(50))


@pytest.mark.parametrize("reply", [Reply(204), json_reply(200, {"data": None}), json_reply(200, {"total": 0})])
async def test_an_empty_listing_is_no_fault(listings, reply):
    listings.fault = lambda _: reply
    assert await listed(listings) == []


@pytest.mark.parametrize(
    ("page", "reply", "paging"),
    [
        (1, Reply(404), {"page_parameter": "page"}),
        (1, json_reply(200, {"message": "Sign in"}), {"page_parameter": "page"}),
        (2, json_reply(200, {"ok": False}), {"page_parameter": "page"}),
        (2, Reply(404), {"next_field": "cursor", "cursor_parameter": "cursor"}),
    ],
)
async def test_a_refusal_that_may_hide_items_is_not_taken_for_the_end(listings, page, reply, paging):
    listings.fault = lambda _: reply if len(listings.calls) == page else None
    with pytest.raises(SourceFault):
        await listed(listings, url=f"{listings.url}/scroll", **paging)


async def test_a_daily_cron_moved_to_a_past_time_runs_tomorrow_unless_a_run_was_missed(site, api):
    now = datetime.now(UTC)
    ran_at, moved_to = (f"{at.minute} {at.hour} * * *" for at in (now - timedelta(hours=h) for h in (3, 1)))
    table = '[schedules.{0}]\nform = "contact"\ncron = "{1}"\nitems = [{{ data = {{ name = "{0}" }} }}]\n'
    daemon = await site.start(one_hook(api) + table.format("reloaded", ran_at) + table.format("missed", ran_at))
    database = (await site.ledger()).shared
    set_done = "update schedule set done_until = now() - $2::interval where name = $1"

    async def all_have(cron):
        await eventually(lambda: database.value("select count(*) = 2 from schedule where cron = $1", cron))

    await all_have(ran_at)
    await database.fetch(set_done, "reloaded", timedelta(hours=2))
    await reload(daemon, {ran_at: moved_to})
    await all_have(moved_to)
    next_tick = (await site.cli("schedule", "list", "--json")).json()["reloaded"]["next_tick"]
    assert datetime.fromisoformat(next_tick) > now + timedelta(hours=22)
    await daemon.stop()
    assert not api.calls

    await database.fetch("update schedule set cron = $1", ran_at)
    await database.fetch(set_done, "reloaded", timedelta(hours=2))
    await database.fetch(set_done, "missed", timedelta(hours=4))
    await site.start(one_hook(api) + table.format("reloaded", moved_to) + table.format("missed", moved_to))
    await all_have(moved_to)
    await api.wait_until(lambda: api.calls)
    await site.settled()
    assert [call.json()["data"]["name"] for call in api.calls] == ["missed"]


async def test_a_lost_page_of_a_scroll_fails_the_run_and_is_not_skipped(listings):
    def lose_the_second_page(call):
        if len(listings.calls) == 2:
            listings.handle(call)
            return Reply(504, {"Retry-After": "0"})
        return None

    listings.fault = lose_the_second_page
    with pytest.raises(SourceFault, match="scroll cursor"):
        await listed(listings, url=f"{listings.url}/scroll", next_field="cursor", cursor_parameter="cursor")
