"""Loads the results of a delivery's predecessors: the submission's deliveries to the destinations in `after`."""

import asyncio

from forebay.config.destinations import Destination
from forebay.config.routing import ancestors
from forebay.config.settings import Config
from forebay.ledger import Ledger
from forebay.ledger.queue.results import Replies, Result
from forebay.model.outcomes import Blocked, NeedsSetting, Suppressed
from forebay.model.states import State
from forebay.model.submissions import Submission
from forebay.templates.inspection import as_template, paths_read_in


class Predecessors:
    def __init__(self, config: Config, ledger: Ledger) -> None:
        self._destinations = destinations = config.destinations
        self._replies = Replies(ledger)
        self._ancestors = {name: ancestors(name, destinations) for name in destinations}
        self._members_read = {name: _members_read(each) for name, each in destinations.items() if each.after}
        self.followed = {earlier for each in destinations.values() for earlier in each.after}

    async def read(self, destination: str, submission: Submission) -> dict[str, Result]:
        """Fill in `submission.results`. Returns earlier destination -> the state and result of the delivery there."""
        names = [] if submission.is_opt_out else self._ancestors[destination]
        read = await asyncio.gather(*(self._replies.result_at(submission.id, name) for name in names))
        results = dict(zip(names, read, strict=True))
        # Unknown members are left out, so that a job that reads one fails, instead of taking it for `null`.
        submission.results = {
            name: {member: value for member, value in each.values.items() if member not in each.unknown}
            for name, each in results.items()
            if each.state is State.DELIVERED
        }
        return results

    async def require(self, destination: str, submission: Submission) -> None:
        """Fill in `submission.results`, and raise `NotDone` unless the predecessors' states allow sending.

        The delivery has passed the gate `AFTER`, but an operator may have resent or cancelled a predecessor since.
        """
        settings, results = self._destinations[destination], await self.read(destination, submission)
        states = {name: results[name].state for name in settings.after if name in results}
        if not settings.after_wait:
            if {State.SUPPRESSED, State.CANCELLED}.intersection(states.values()):
                raise Suppressed("after")
            if awaited := [name for name, state in states.items() if state is not State.DELIVERED]:
                raise Blocked(f"after {awaited[0]}")
        for name, member in self._members_read.get(destination, ()):
            if name in submission.results and member in results[name].unknown:
                raise NeedsSetting(_advice(name, member, results[name]))


def _members_read(settings: Destination) -> list[tuple[str, str]]:
    """The (destination, member) of each `results.destination.member` that a destination's templates read."""
    paths = paths_read_in([settings.model_dump(warnings=False), as_template(settings.when or "")])
    return sorted({(path[1], path[2]) for path in paths if path[0] == "results" and len(path) > 2})


def _advice(name: str, member: str, result: Result) -> str:
    path = f"results.{name}.{member}"
    if not result.is_by_hand:
        why = f"was not kept, because nothing came after {name} when it was delivered"
    else:
        why = f"is unknown, because {name} was resolved by hand"
    give = f"give it with `forebay resolve ID --destination {name} --as delivered --record-id`, " * (member == "id")
    return f"{path} {why}; {give}resend {name}, or take {path} out of the templates"
