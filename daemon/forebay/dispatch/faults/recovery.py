"""Finds out whether what an open breaker stopped works again: by a probe, and then by one delivery."""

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
_GOLDEN_RATIO = 0.618


class Recovery:
    def __init__(self, limiter: Limiter, probe: Probe, executor: Executor, trials: Trials) -> None:
        self._limiter = limiter
        self._breakers = limiter.breakers
        self._probe = probe
        self._executor = executor
        self._trials = trials
        self._last_good: dict[Breaker, str] = {}  # the key of the trial that last closed it
        self._under_way: set[Breaker] = set()

    def due(self) -> list[Breaker]:
        """The breakers to pass to `try_again` now. While the account's is open, it stands for them all."""
        breakers, now = self._breakers, self._limiter.now()
        candidates = [breakers.account] if breakers.account.is_open else breakers.of.values()
        due = [each for each in candidates if each.is_open and now >= each.due_at and each not in self._under_way]
        if not due or self._limiter.closed_for(Lane.LIVE, now):
            return []
        self._under_way.update(due)
        return due

    async def try_again(self, breaker: Breaker) -> None:
        breaker.due_at = self._limiter.now() + _RECHECK_S  # unless a probe or a trial sets a later time
        try:
            if (failure := breaker.failure) and (trial := await self._pick(breaker)):
                if not breaker.probe_passed:
                    if (is_down := await self._probe.meets(failure, self._limiter.now() - _RECHECK_S)) is None:
                        return
                    breaker.probe_passed = not is_down
                if not breaker.probe_passed and not breaker.is_trial_overdue(self._limiter.now()):
                    breaker.probe_failed(self._limiter.now())
                elif await self._deliver(breaker, trial) and not breaker.probe_passed:
                    await self._probe.distrust_if_still_failing(failure)
        finally:
            self._under_way.remove(breaker)

    async def _pick(self, breaker: Breaker) -> Trial | None:
        """Trials are spread over the backlog, since bad rows come in blocks, and so do good ones."""
        of, has_room = self._breakers.of, self._limiter.workers.has_room_for
        names = [name for name in of if breaker in (of[name], self._breakers.account) and has_room(name)]
        # Every third is the newest, so that a lead that has just come does not wait behind bad ones.
        position = 1 if breaker.trials % 3 == 1 else (0.5 + breaker.trials * _GOLDEN_RATIO) % 1
        after = None if breaker.trials else self._last_good.get(breaker)
        return await self._trials.pick(sorted(names, key=lambda name: of[name].is_open), position, after)

    async def _deliver(self, breaker: Breaker, trial: Trial) -> bool:
        """Whether that closed the breaker."""
        with LimitedAttempt(self._limiter, trial.lane, trial.destination, probing=True) as attempt:
            transition = await self._executor.deliver(trial.ticket, trial.destination, attempt, lambda: False)
        if not breaker.is_open:
            self._last_good[breaker] = trial.ticket.key
            return True
        if transition and isinstance(failure := transition.outcome, NotDone) and may_be_outage(failure):
            costly, sharing = transition.reason == Reason.UNCLEAR, self._breakers.open_count
            sharing = 1 if breaker is self._breakers.account else sharing
            breaker.trial_failed(failure, self._limiter.now(), costly=costly, sharing=sharing)
        return False
