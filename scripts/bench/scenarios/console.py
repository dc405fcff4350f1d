import html
import itertools
import re
import time
from datetime import UTC, datetime, timedelta
from statistics import median
from urllib.parse import urlencode

import click

from forebay.model.reports import STATES
from scripts.bench import history
from scripts.bench.lab import Rig, open_lab
from scripts.bench.load import lead, post_one
from scripts.bench.report import number, print_table, progress, seconds_taken, size_option, verdict
from scripts.bench.site import Site
from scripts.bench.web import fetch

_TARGET_MS = 200
_REAL_LEADS = 60
_FURTHER = re.compile(r'href="([^"]+)"[^>]*>Search further')


@click.command()
@size_option("--size", 1_000_000, "Submissions in the ledger.")
@size_option("--runs", 3, "Times to ask for each page. Each mix of filters is asked for once.")
def command(size: int, runs: int) -> None:
    """Time every page of the console, and every mix of the inbox's filters, on a large ledger."""
    with open_lab() as lab, lab.rig() as rig:
        with (site := Site(rig, history.tables(rig))):
            site.cli("pause", "crm")
        progress(f"Storing {size:,} submissions")
        progress(f"That took {seconds_taken(history.fill, rig, size):.0f} s")
        history.make_readable(rig, site)
        with site:
            site.fill(_REAL_LEADS, "contact")
            post_one(site.form_url("contact"))
            fetch(f"{site.admin_url}/sign-in", urlencode({"token": site.admin_token}).encode())
            times = {
                name: [_ask(site, *request)[0] for _ in range(runs)] for name, request in _pages(rig, site).items()
            }
            mixes = {path: _search(site, path) for path in _mixes(rig)}
    times[f"{len(mixes)} mixes of filters"] = [ms for requests in mixes.values() for ms in requests]
    slowest, longest = max(mixes, key=lambda path: max(mixes[path])), max(mixes, key=lambda path: sum(mixes[path]))
    print_table(
        ["page", "median ms", "slowest ms", "target"],
        (
            [name, number(median(each)), number(max(each)), verdict(f"under {_TARGET_MS}", max(each) < _TARGET_MS)]
            for name, each in times.items()
        ),
        f"{size:,} submissions; as an admin, first requests included. The slowest mix was {slowest}\n"
        f"{sum(len(each) > 1 for each in mixes.values())} mixes took several requests to fill a page or reach the end. "
        f"The longest took {len(mixes[longest])}, and {sum(mixes[longest]):,.0f} ms in all: {longest}",
    )


def _ask(site: Site, path: str, form: dict[str, str] | None = None) -> tuple[float, str]:
    """Milliseconds until the whole page has come, after any redirect; and the page."""
    began = time.monotonic()
    page = fetch(site.admin_url + path, urlencode(form).encode() if form else None)
    return 1000 * (time.monotonic() - began), page.decode()


def _search(site: Site, path: str) -> list[float]:
    """The time of each request, until 50 submissions have been listed or there are no more."""
    times, listed = [], 0
    while True:
        ms, page = _ask(site, path)
        times.append(ms)
        listed += page.count('<a href="/submissions/')
        if listed >= 50 or not (further := _FURTHER.search(page)):
            return times
        path = html.unescape(further[1])


def _pages(rig: Rig, site: Site) -> dict[str, tuple[str, dict[str, str] | None]]:
    [(newest,)] = rig.query("select id::text from forebay.submission s order by s.id desc limit 1")
    [(first, *_, waiting, _)] = rig.query("select array_agg(id::text order by id) from forebay.batch")[0]
    csrf = {"csrf": re.findall(r'name="csrf" value="(\w+)"', _ask(site, "/schedules")[1])[0]}
    paths = {
        "overview": "/",
        "overview, with charts of 30 days": "/?range=30d",
        "a destination": "/destinations/crm",
        "submissions": "/submissions",
        "submissions, with spam and scheduled runs": "/submissions?everything=yes",
        "submissions, of yesterday": "/submissions?since=yesterday&until=today",
        "submissions, newer": f"/submissions?after={first}",
        "submissions, far back": f"/submissions?before={first}",
        "a submission": f"/submissions/{newest}",
        "a submission, with no neighbour nearby": f"/submissions/{newest}?destination=news&state=pending&form=contact",
        "editing a submission": f"/submissions/{newest}/edit",
        "dead": "/dead",
        "dead, where there are none": "/dead?destination=news",
        "quarantine": "/quarantine",
        "quarantine, for a rare reason": "/quarantine?reason=invalid",
        "batches": "/batches",
        "a batch that has ended": f"/batches/{first}",
        "a batch that waits": f"/batches/{waiting}",
        "resend, before its dry run": "/destinations/crm/resend",
        "replays": "/bulk-operations",
        "reports": "/reports",
        "mismatches": "/mismatches",
        "spam, before its search": "/spam",
        "schedules": "/schedules",
        "audit": "/audit",
        "audit, of a rare actor": "/audit?actor=former",
        "audit, with no match": "/audit?subject=nothing",
    }
    return {name: (path, None) for name, path in paths.items()} | {
        "search for an address": ("/search", csrf | {"wanted": lead(1)["email"]}),
        "search for a number with no country": ("/search", csrf | {"wanted": "030 901820"}),
        "search for common words": ("/search", csrf | {"wanted": "prices demonstration"}),
        "search for an absent word, each step": ("/search", csrf | {"wanted": "zeppelin"}),
    }


def _mixes(rig: Rig) -> list[str]:
    [(batch,)] = rig.query("select id::text from forebay.batch b order by b.id limit 1")
    middle = datetime.now(UTC) - timedelta(days=history.DAYS / 2)
    spans = [{}, {"since": middle.isoformat()}, {"until": middle.isoformat()}, {"batch": batch}]
    mixes = itertools.product(["", *history.FORMS], ["", *history.DESTINATIONS], ["", *STATES], spans)
    return [
        "/submissions?" + urlencode({"form": form, "destination": destination, "state": state} | span)
        for form, destination, state, span in mixes
    ]
