"""Loads the results of a delivery's predecessors: the submission's deliveries to the destinations in `after`."""

import asyncio

from forebay.config.routing import ancestors
from forebay.config.settings import Config
from forebay.ledger import Ledger
from forebay.ledger.queue.results import Replies, Result
from forebay.model.outcomes import Blocked, NeedsSetting, Suppressed
from forebay.model.states import State
from forebay.model.submissions import Submission


class Predecessors:
    def __init__(self, config: Config, ledger: Ledger) -> None:
        self._destinations = destinations = config.destinations
        self._replies = Replies(ledger)
        self._ancestors = {name: ancestors(name, destinations) for name in destinations}
        self.followed = {earlier for each in destinations.values() for earlier in each.after}

    async def read(self, destination: str, submission: Submission) -> dict[str, Result]:
        """Fill in `submission.results`. Returns earlier destination -> the state and result of the delivery there."""
        names = [] if submission.is_opt_out else self._ancestors[destination]
        read = await asyncio.gather(*(self._replies.result_at(submission.id, name) for name in names))
        results = dict(zip(names, read, strict=True))
        submission.results = {name: each.values for name, each in results.items() if each.state is State.DELIVERED}
        for name, values in submission.results.items():
            if not results[name].has_reply:  # a job that reads the reply then fails, instead of taking it for `null`
                del values["json"]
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
        for name in sorted(settings.replies_read):
            if name in submission.results and not results[name].has_reply:
                raise NeedsSetting(
                    f"results.{name}.json was not kept, because nothing came after {name} when it was delivered, or "
                    f"because it was resolved by hand; resend {name}, or take results.{name}.json out of the templates"
                )
