"""A browser's post is merged only with the same person's latest post to that form, if identical and recent."""

import asyncio
import itertools

import pytest

from forebay.ledger.submissions.repeats import Repeats
from forebay.model.ids import new_id
from forebay.model.states import Lane
from forebay.model.submissions import Entry, Post
from forebay.spool.store import SpooledPosts
from tests.harness.front import BROWSER, form
from tests.harness.scene import stored_ids

pytestmark = pytest.mark.asyncio(loop_scope="module")

TABLES = form("contact") + form("other")
PAGE = {"Origin": "https://example.com"}

_people = (f"person{n}@example.com" for n in itertools.count())


@pytest.fixture
def email():
    return next(_people)


def shape(ids):
    """Which ids are the same: "aba" if the third is the first's."""
    return "".join("abcdefgh"[list(dict.fromkeys(ids)).index(each)] for each in ids)


async def let_pass(front, minutes):
    ledger = await front.site.ledger()
    await ledger.shared.fetch("update click set at = at - $1 * interval '1 minute'", minutes)
    await ledger.shared.fetch("update submission set received_at = received_at - $1 * interval '1 minute'", minutes)


@pytest.mark.parametrize(
    ("answers", "expected"),
    [("yes yes", "aa"), ("yes no yes", "abc"), ("yes no yes yes no no", "abccdd"), ("yes Yes", "ab")],
)
async def test_only_the_latest_post_is_repeated(front, email, answers, expected):
    replies = [await front.post({"email": email, "rsvp": each}, PAGE) for each in answers.split()]
    assert shape([each["id"] for each in replies]) == expected
    assert sum(not each["duplicate"] for each in replies) == await front.arrivals(email) == len(set(expected))


async def test_two_people_in_one_office_are_not_merged(front):
    for _ in range(2):
        await front.post({"rsvp": "yes from the office"}, BROWSER)
    assert await front.arrivals("from the office") == 2


async def test_a_person_is_the_same_on_another_network_and_when_known_by_phone(front):
    networks = ({}, {"X-Forwarded-For": "203.0.113.9", "User-Agent": "Another browser"})
    assert shape([(await front.post({"phone": "+44 20 7946 0958"}, PAGE | each))["id"] for each in networks]) == "aa"


@pytest.mark.parametrize(
    ("name", "headers", "expected"),
    [("other", PAGE, "aba"), ("contact", {}, "abc"), ("contact", PAGE | {"Idempotency-Key": "its own"}, "abc")],
    ids=["to another form", "from a program", "with a key"],
)
async def test_the_same_fields_in_between(front, email, name, headers, expected):
    ways = [("contact", PAGE), (name, headers), ("contact", PAGE)]
    assert shape([(await front.post({"email": email}, how, form=to))["id"] for to, how in ways]) == expected


async def test_ten_minutes_count_from_the_post_that_was_stored(front, email):
    ledger, ids = await front.site.ledger(), []
    for minutes in (0, 0.25, 9, 1, 9):
        await let_pass(front, minutes)
        await Repeats(ledger).forget_old()
        ids.append((await front.post({"email": email}, PAGE))["id"])
    assert shape(ids) == "aaabb"

    await let_pass(front, 11)
    await Repeats(ledger).forget_old()
    assert await ledger.shared.value("select count(*) from click") == 0


@pytest.mark.parametrize("key", [{}, {"_id": "trapped"}], ids=["by person", "by key"])
async def test_a_clean_repeat_of_a_tripped_honeypot_is_delivered_once(front, email, key):
    async def post(bait):
        return await front.post({"email": email, "_gotcha": bait} | key, PAGE)

    first, _ = await post("Acme"), await post("Acme")
    assert (await front.quarantine(first["id"]), await front.arrivals(email)) == ("honeypot", 0)
    for bait in ("", "Acme", ""):
        await post(bait)
    assert (await front.quarantine(first["id"]), await front.arrivals(email)) == (None, 1)


async def test_a_post_is_not_merged_with_one_that_was_discarded_or_erased(front, email):
    await front.site.cli("discard", (await front.post({"email": email, "_gotcha": "x"}, PAGE))["id"])
    await front.site.outcome((await front.post({"email": email}, PAGE))["id"])
    await front.site.cli("erase", email)
    await front.post({"email": email}, PAGE)
    assert await front.arrivals(email) == 2


async def test_double_clicks_that_race_over_two_instances_make_one_submission_each(front):
    instances = [front.instance, await front.site.start()]
    for answer in ("yes", "no", "yes"):
        leads = [{"email": f"racer{n // 4}@example.com", "rsvp": answer} for n in range(120)]
        posts = (front.post(lead, PAGE, instance=instances[n % 2]) for n, lead in enumerate(leads))
        await stored_ids(front.site, [each["id"] for each in await asyncio.gather(*posts)])
    await instances[1].stop()

    assert await front.arrivals("racer") == 90


def spooled(email, answer, minutes_ago):
    own_id = new_id()
    at = f"{int(own_id[:8] + own_id[9:13], 16) - minutes_ago * 60_000:012x}"
    entry = Entry("contact", b"{}", email, (), Lane.LIVE, fingerprint=f"{email} {answer}".encode())
    return Post(f"{at[:8]}-{at[8:]}{own_id[13:]}", entry)


@pytest.mark.parametrize("steps", [[[0, 1, 2, 3, 4, 5]], [[0], [1], [2], [3], [4], [5]], [[4], [0, 1, 2, 3], [5]]])
async def test_spooled_posts_are_judged_by_when_they_were_received(front, email, steps):
    sent = [("yes", 90), ("yes", 81), ("no", 80), ("yes", 79), ("yes", 78), ("yes", 60)]
    posts, store, ids = [spooled(email, *each) for each in sent], SpooledPosts(await front.site.ledger()).store, {}
    for step in steps * 2:  # the broker may hand a message out twice
        ids |= {n: receipt.id for n, receipt in zip(step, await store([posts[n] for n in step], {}), strict=True)}
    assert shape([ids[n] for n in range(len(posts))]) == "aabccd"
