"""What the fault tests share: one integration whose receiver does not deduplicate, and the final count."""

import itertools
from contextlib import suppress

from forebay.model.errors import LedgerUnavailable
from tests.harness.receiver import received
from tests.harness.waiting import eventually

CONCURRENCY = 8


def two_hooks(api, integration='rate = "100/s"'):
    """`checked` can be verified and `plain` cannot. Claims and checks are short, so that a test can outlast them."""
    return f"""
        [forms.contact]
        destinations = ["checked", "plain"]
        public = true
        [integrations.acme]
        type = "http"
        base_url = "{api.url}"
        concurrency = {CONCURRENCY}
        timeout = "2s"
        visibility = "7s"
        {integration}
        [destinations.checked]
        integration = "acme"
        path = "/checked"
        verify_path = "/checked/{{{{ key }}}}"
        settle = "3s"
        backoff = "200ms"
        [destinations.plain]
        integration = "acme"
        path = "/plain"
        backoff = "200ms"
    """


async def stored_ids(site, ids):
    """Wait until each has left the spool. A repeat that was spooled under an id of its own gives its first's."""
    sql = """
        select (select id::text from submission where id = coalesce(a.submission_id, w.id))
        from unnest($1::uuid[]) with ordinality as w (id, n) left join submission_alias a using (id) order by n
    """

    async def all_stored():
        with suppress(LedgerUnavailable):
            found = [row[0] for row in await (await site.ledger()).shared.fetch(sql, list(ids))]
            return all(found) and found

    return await eventually(all_stored, 60, every=0.2)


async def assert_accounted_for(site, api, ids, *, held_at_most=0, timeout=90):
    """Nothing doubled and nothing lost: each delivery arrived once or, if it cannot be checked, is held."""
    ids = await stored_ids(site, ids)
    ended = await site.settled(timeout)
    dead = (await site.cli("dead", "--json")).json()
    held = {row["submission_id"] for row in dead}
    assert {(row["destination"], row["reason"]) for row in dead} <= {("plain", "unclear")}
    assert len(held) <= held_at_most
    assert ended["delivered"] + len(held) == 2 * len(ids) > 0
    assert not api.doubled
    assert received(api, "/checked").keys() == set(ids)
    assert received(api, "/plain").keys() | held == set(ids)
    return held


async def more_calls(api, count, timeout=60):
    target = len(api.calls) + count
    await api.wait_until(lambda: len(api.calls) >= target, timeout)


def longest_pause(calls):
    return max((later.at - earlier.at for earlier, later in itertools.pairwise(calls)), default=0)
