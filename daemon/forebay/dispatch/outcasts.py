"""Deliveries that an API throttles while it takes others, as under a limit for each record."""

from forebay.config.delivery import Destination
from forebay.model import Deferred, Done, Outcome, Throttled

_FREE_STRIKES = 1  # at an API that throttles at random, one in a row means nothing
_REMEMBERED = 10_000


class Outcasts:
    """Each 429 stops the whole integration for a while, so such a delivery is tried ever more rarely."""

    def __init__(self) -> None:
        self._delivered = 0
        self._refused: dict[str, tuple[int, int]] = {}  # its strikes, and `_delivered` at its last refusal

    def review(self, key: str, outcome: Outcome, destination: Destination) -> Outcome:
        if isinstance(outcome, Done):
            self._delivered += 1
            self._refused.pop(key, None)
        if not isinstance(outcome, Throttled):
            return outcome
        strikes, delivered_then = self._refused.pop(key, (0, self._delivered))
        singled_out = self._delivered > delivered_then
        self._refused[key] = (strikes := strikes + singled_out), self._delivered
        if len(self._refused) > _REMEMBERED:
            del self._refused[next(iter(self._refused))]
        if not singled_out or strikes <= _FREE_STRIKES:
            return outcome
        wait_s = min(destination.backoff * 4 ** min(strikes - _FREE_STRIKES - 1, 20), destination.max_backoff)
        return Deferred(outcome.cause, outcome.status, max(wait_s, outcome.wait_s or 0))
