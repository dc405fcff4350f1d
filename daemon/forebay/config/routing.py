"""Rules that span configuration sections: the order that `after` sets between destinations, and where opt-outs go."""

from collections.abc import Mapping

from forebay.config.destinations import Destination
from forebay.config.forms import Form
from forebay.config.section import require_known
from forebay.model.contacts import CrmScope


def crms(destinations: Mapping[str, Destination]) -> dict[str, CrmScope]:
    """Each CRM or mailing list that may need an opt-out, with the destinations that write to it."""
    found: dict[str, CrmScope] = {}
    for name, destination in destinations.items():
        if destination.hears_of_opt_outs:
            found[f"destinations.{name}"] = CrmScope([name], is_mailing_list=False, hears_all=True)
        elif destination.crm:
            new = CrmScope([], is_mailing_list=destination.is_mailing_list)
            found.setdefault(destination.crm, new).destinations.append(name)
    return found


def ancestors(name: str, destinations: Mapping[str, Destination], chain: tuple[str, ...] = ()) -> list[str]:
    """The destinations that `name` comes after, directly or indirectly."""
    chain, found = (*chain, name), []
    require_known(f"destinations.{name}.after", destinations[name].after, destinations)
    for earlier in destinations[name].after:
        if earlier in chain:
            raise ValueError(f"destinations.{chain[0]}.after: {' waits for '.join([*chain, earlier])}")
        found += [earlier, *ancestors(earlier, destinations, chain)]
    return list(dict.fromkeys(found))


def blockers(name: str, destinations: Mapping[str, Destination]) -> list[str]:
    """The earlier destinations that block `name` indefinitely if their delivery is dead."""
    after = () if destinations[name].after_wait else destinations[name].after
    return list(dict.fromkeys(each for earlier in after for each in (earlier, *blockers(earlier, destinations))))


def check_routes(forms: Mapping[str, Form], destinations: Mapping[str, Destination], public_url: str | None) -> None:
    for name, destination in destinations.items():
        if destination.links_to_unsubscribe and not public_url:
            raise ValueError(f"destinations.{name}: marketing mail needs server.public_url for its unsubscribe link")
        for unknown in sorted(destination.results_read.difference(ancestors(name, destinations))):
            hint = ", and a name with a dash is written results['a-b']" if "-" in "".join(destination.after) else ""
            raise ValueError(f'destinations.{name}: results.{unknown} needs "{unknown}" in after{hint}')
    for name, form in forms.items():
        for follower in form.destinations:
            if destinations[follower].hears_of_opt_outs:
                raise ValueError(f'forms.{name}.destinations: "{follower}" takes opt-outs, and no submissions')
            for earlier in destinations[follower].after:
                if earlier not in form.destinations:
                    raise ValueError(
                        f'forms.{name}.destinations: "{follower}" comes after "{earlier}", which is not listed'
                    )
