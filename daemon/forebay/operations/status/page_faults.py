"""Findings about posts that are in quarantine because of the form's page or settings, and not as spam."""

from collections.abc import AsyncIterator

from forebay.ledger import Ledger
from forebay.ledger.submissions.quarantine import Quarantine
from forebay.model.findings import Finding, Link, Severity
from forebay.model.reports import CHARSET, ORIGIN_HIDDEN, ORIGIN_UNLISTED, PAGE_FAULTS
from forebay.operations.formatting import count

_CAUSES_AND_REMEDIES = {
    ORIGIN_HIDDEN: (
        "the page hides its origin, as it does under `Referrer-Policy: same-origin` or `no-referrer`",
        'Add <meta name="referrer" content="strict-origin"> to the page, or remove forms.{form}.allowed_origins.',
    ),
    ORIGIN_UNLISTED: (
        "the page is on another address of a listed site, such as its www. address",
        "Add that origin to forms.{form}.allowed_origins; `forebay export --quarantined` shows each post's page.",
    ),
    CHARSET: (
        "the page is not in UTF-8, so accented or non-Latin letters may have been misread",
        'Give the <form> accept-charset="utf-8", or set forms.{form}.country, and check the held text.',
    ),
}


async def page_faults(ledger: Ledger) -> AsyncIterator[Finding]:
    for row in await Quarantine(ledger).recently_held_for(PAGE_FAULTS):
        form, reason = row["form"], row["reason"]
        cause, remedy = _CAUSES_AND_REMEDIES[reason]
        yield Finding(
            f"{form} ({reason})",
            Severity.WARN,
            f"Quarantine holds {count(row['held'], 'post', 'posts')} to {form} because {cause}.",
            f"{remedy.format(form=form)} Then run `forebay release --all --form {form} --reason {reason}`.",
            "page_fault",
            link=Link("See the quarantine", "/quarantine"),
        )
