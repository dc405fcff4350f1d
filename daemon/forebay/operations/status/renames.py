"""Reports renames to the operator: renames in progress, and likely renames that lack `previous_names`."""

from collections import Counter
from collections.abc import AsyncIterator, Collection, Mapping

from forebay.config.settings import Config
from forebay.ledger import Ledger
from forebay.ledger.queue.stranded import unmerged
from forebay.ledger.reports.queries import Row
from forebay.ledger.reports.strays import Strays
from forebay.model.errors import ForebayError
from forebay.operations.formatting import count


class LooksRenamed(ForebayError):
    """A backfill would probably resend submissions that the destination got under a previous name. Nothing was done."""


async def rename_notices(config: Config, ledger: Ledger, destinations: Mapping[str, Row]) -> dict[str, list[str]]:
    """Return the status report's notices about renames.

    Notices under "stranded" need an operator's action. Notices under "renaming" clear by themselves.
    """
    moving = {old: ledger.names.destinations.configured(new) for old, new in (await unmerged(ledger)).items()}
    gone = [name for name in destinations if name not in config.destinations]
    stranded = [
        f"{name} is not in this configuration; its backlog of {left:,} is kept. If it was renamed, "
        f'add previous_names = ["{name}"] under its new name. If not, `forebay cancel` ends them.'
        for name in gone
        if (left := sum(destinations[name][state] for state in ("pending", "sending", "dead")))
    ]
    waiting = [
        (name, earlier)
        for name, each in config.destinations.items()
        for earlier in each.after
        if destinations[name]["backlog"] and earlier not in moving.values()
    ]
    for follower, earlier in await Strays(ledger).missing(waiting):
        guess = f" If it used to be {' or '.join(gone)}, add that to its previous_names." if gone else ""
        stranded.append(
            f"{follower} waits for {earlier}, which has no delivery of the same submissions.{guess} "
            f"If it is new, run `forebay backfill {earlier}`."
        )
    renaming = [f"The stranded deliveries of {old} are being moved to {new}." for old, new in moving.items()]
    return {"stranded": stranded, "renaming": renaming}


async def require_settled_names(ledger: Ledger) -> None:
    for old in await unmerged(ledger):
        raise ForebayError(f"the deliveries of {old} are still being moved; reload the daemon, and try again shortly")


async def require_no_sign_of_a_rename(
    ledger: Ledger, destination: str, gone: Collection[str], pages: AsyncIterator[list[str]]
) -> None:
    """Raise `LooksRenamed` if any submission to be backfilled has a delivery to a removed destination.

    `pages` yields the submission ids, and `gone` names the destinations that have left the configuration.
    """
    sent = Counter[str]()
    if gone:
        async for ids in pages:
            sent.update(await Strays(ledger).sent_to(ids, list(gone)))
    for old, number in sent.most_common(1):
        raise LooksRenamed(
            f"{count(number, 'submission', 'submissions')} of these went to {old}, which has left the configuration. "
            f'If {destination} is its new name they would arrive twice: add previous_names = ["{old}"] to it instead'
        )
