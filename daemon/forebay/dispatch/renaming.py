"""Carrying out `previous_names`. The integrations concerned have no owner meanwhile, so none sees half of it."""

from contextlib import suppress

import structlog

from forebay.config.renames import Rename, renames_in
from forebay.config.routing import ancestors
from forebay.config.settings import Config
from forebay.contacts.scopes import renamed_scopes
from forebay.dispatch.context import DispatchContext
from forebay.dispatch.polling import bookmark_of
from forebay.ledger import Ledger
from forebay.ledger.cluster.vault import StoredSecrets
from forebay.ledger.renames import Renames
from forebay.model.errors import BrokerAway

log = structlog.get_logger()


async def held_back(config: Config, ledger: Ledger) -> set[str]:
    """The integrations that must wait for a rename to finish."""
    return {name for each in await Renames(ledger).unfinished(renames_in(config)) for name in _concerned(config, each)}


async def finish_renames(context: DispatchContext) -> None:
    config, ledger, renames = context.config, context.ledger, Renames(context.ledger)
    await ledger.key_names.save(ledger.shared)
    for rename in await renames.unfinished(renames_in(config)):
        group, old, new = rename
        if await renames.is_in_use(rename, [*_concerned(config, rename), *([old] if group == "integrations" else [])]):
            continue
        await renames.move_scopes(scopes := renamed_scopes(config, rename))
        match group:
            case "forms":
                await renames.move_form(old, new)
            case "destinations":
                await renames.move_destination(old, new, context.sequencer.followers.get(new, ()))
                with suppress(BrokerAway):  # they hold only stale messages
                    await context.broker.delete_queues(old)
            case "integrations":
                await _move_bookmarks(StoredSecrets(ledger), scopes)
                await renames.move_integration(old, new)
        log.info("renamed", table=f"{group}.{new}", previous_name=old)


async def _move_bookmarks(bookmarks: StoredSecrets, scopes: dict[str, str]) -> None:
    for old, new in scopes.items():
        if last := await bookmarks.get(bookmark_of(old)):
            await bookmarks.put(bookmark_of(new), last)


def _concerned(config: Config, rename: Rename) -> set[str]:
    destinations = config.destinations
    match rename.group:
        case "integrations":
            return {rename.new}
        case "forms":
            names = list(config.forms[rename.new].destinations)
        case "destinations":
            names = [name for name in destinations if rename.new in (name, *ancestors(name, destinations))]
    return {destinations[name].integration for name in names}
