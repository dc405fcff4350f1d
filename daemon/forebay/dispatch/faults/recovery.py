"""Sends the probes and trials of open breakers, to find out when an outage has ended."""

import math
import random
from collections import defaultdict

from forebay.dispatch.executor import Executor
from forebay.dispatch.faults.breaker import Breaker
from forebay.dispatch.faults.probe import Probe
from forebay.dispatch.limits.attempt import LimitedAttempt
from forebay.dispatch.limits.limiter import Limiter
from forebay.dispatch.policy import may_be_outage
from forebay.ledger.queue.trials import Trial, Trials
from forebay.model.outcomes import NotDone
from forebay.model.states import Lane, Reason

_RECHECK_S = 0.25


class Recovery:
    def __init__(self, limiter: Limiter, probe: Probe, executor: Executor, trials: Trials) -> None:
        self._limiter = limiter
        self._breakers = limiter.breakers
        self._probe = probe
        self._executor = executor
        self._trials = trials
        self._recheck_at: dict[Breaker, float] = defaultdict(float)  # infinite while `try_again` is running
        # Where in the backlog to take the next trial from. Good and bad rows both come in blocks, so the position
        # stays the same after a successful trial, and is chosen again after a failed one.
        self._positions: dict[Breaker, float] = defaultdict(random.random)

    def due(self) -> list[Breaker]:
        """Return the breakers to pass to `try_again` now.

        While the account's breaker is open, no other breaker is tried.
        """
        breakers, now = self._breakers, self._limiter.now()
        candidates = [breakers.account] if breakers.account.is_open else breakers.of.values()
        due = [
            each
            for each in candidates
            if each.is_open and now >= max(self._recheck_at[each], min(each.probe_due_at, each.trial_due_at))
        ]
        if not due or self._limiter.closed_for(Lane.LIVE, now):
            return []
        self._recheck_at |= dict.fromkeys(due, math.inf)
        return due

    async def try_again(self, breaker: Breaker) -> None:
        """Send the breaker's probe if it is due, and then its trial if that is due."""
        try:
            destinations = self._stopped_by(breaker)
            trial = await self._pick(breaker, destinations)
            if trial is None or not await self._probe_if_due(breaker):
                return
            if self._limiter.now() >= breaker.trial_due_at and trial.ticket.key not in self._backing_off(destinations):
                await self._deliver(breaker, trial)
        finally:
            self._recheck_at[breaker] = self._limiter.now() + _RECHECK_S

    def _stopped_by(self, breaker: Breaker) -> list[str]:
        """The destinations that the breaker stops. Destinations whose own breaker is closed come first."""
        own = self._breakers.of
        names = [name for name in own if breaker in (own[name], self._breakers.account)]
        return sorted(names, key=lambda name: own[name].is_open)

    def _backing_off(self, destinations: list[str]) -> set[str]:
        settings, now = self._executor.context.config.destinations, self._limiter.now()
        return {key for name in destinations for key in self._breakers.failures[name].backing_off(settings[name], now)}

    async def _pick(self, breaker: Breaker, destinations: list[str]) -> Trial | None:
        closed, slots = self._limiter.closed_destinations, self._limiter.slots
        return await self._trials.pick(
            [name for name in destinations if name not in closed and slots.has_room_for(name)],
            new_within_s=self._limiter.now() - max(breaker.last_trial_at, breaker.opened_at),
            position=self._positions[breaker],
            avoid=self._backing_off(destinations),
        )

    async def _probe_if_due(self, breaker: Breaker) -> bool:
        """Send the breaker's probe if it is due. Returns False if the probe is due but cannot be sent yet."""
        if breaker.failure is None or self._limiter.now() < breaker.probe_due_at:
            return True
        fails = await self._probe.confirms(breaker.failure, since=self._limiter.now() - _RECHECK_S)
        if fails is None:
            return False
        breaker.probed(self._limiter.now(), fails=fails)
        return True

    async def _deliver(self, breaker: Breaker, trial: Trial) -> None:
        with LimitedAttempt(self._limiter, trial.lane, trial.destination, probing=True) as attempt:
            transition = await self._executor.deliver(trial.ticket, trial.destination, attempt, lambda: False)
        failure = transition.outcome if transition else None
        if transition and breaker.is_open and isinstance(failure, NotDone) and may_be_outage(failure):
            costly = transition.reason == Reason.UNCLEAR
            sharing = 1 if breaker is self._breakers.account else self._breakers.open_count
            breaker.trial_failed(failure, self._limiter.now(), costly=costly, sharing=sharing)
            self._positions[breaker] = random.random()
