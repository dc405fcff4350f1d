"""What is remembered of a person is filed under a scope, which has a destination's or an integration's name in it."""

from forebay.config.renames import Rename, present_name, renames_in
from forebay.config.settings import Config
from forebay.ledger.people.opt_outs import Reach


def renamed_scopes(config: Config, rename: Rename) -> dict[str, str]:
    """Each scope that the previous name gave, with the one that the present name gives."""
    group, old, new = rename
    if group == "destinations":
        return {f"{prefix}{old}": f"{prefix}{new}" for prefix in ("destinations.", "mail from ")}
    if group == "forms":
        return {}
    scopes = {f"records at {old}": f"records at {new}"}
    for each in config.destinations_of(new).values():
        if each.directory and (before := each.model_copy(update={"integration": old}).directory):
            scopes[before] = each.directory
    return scopes


def under_present_names(reach: Reach, config: Config) -> Reach:
    """An opt-out must find the person's directories also while a rename is under way."""
    scopes = {old: new for rename in renames_in(config) for old, new in renamed_scopes(config, rename).items()}
    return Reach(
        [scopes.get(each, each) for each in reach.shown_by],
        [scopes.get(each, each) for each in reach.known_to],
        [present_name(each, config.destinations) for each in reach.sending_to],
        [each._replace(destination=present_name(each.destination, config.destinations)) for each in reach.deliveries],
    )
