"""Long quotas, such as a daily one. Calls are counted in PostgreSQL, and reserved there in blocks."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from forebay.config.units import Rate
from forebay.ledger.cluster.quotas import Quotas
from forebay.model.clock import Clock
from forebay.model.errors import LedgerUnavailable
from forebay.model.ids import new_id
from forebay.model.states import Lane

_LONGEST_WAIT_S = 60  # before asking the ledger again, once the quota is spent
_ARRIVAL_MARGIN_S = 1  # the time that a block's last call may take to reach the API


@dataclass
class _Share:
    """The part of a long quota that a lane may use, and the block of calls that the lane has currently reserved."""

    rates: list[Rate]
    block_id: str = field(default_factory=new_id)
    granted: int = 0
    used: int = 0
    valid_until: float = 0
    spent_until: float = 0


class QuotaReservation:
    """Reserves calls from a long quota, in blocks of at most a hundredth of the quota.

    A crash forfeits the unused rest of a block.
    """

    def __init__(self, quotas: Quotas, integration: str, rates: Sequence[Rate], clock: Clock) -> None:
        self._now = clock.now
        self._quotas = quotas
        self._integration = integration
        self._block_size = min(max(min(rate.calls for rate in rates) // 100, 1), 1000)
        self._block_life_s = min(min(rate.window_s for rate in rates) / 100, 60)
        live = _Share(list(rates))
        # Bulk work leaves the last tenth of the quota to live leads.
        bulk = _Share([Rate(rate.calls - rate.calls // 10, rate.window_s) for rate in rates])
        self._shares = {Lane.LIVE: live, Lane.RETRY: live, Lane.BULK: bulk}

    def spent_for(self, lane: Lane, now: float) -> float:
        return self._shares[lane].spent_until - now

    async def take(self, lane: Lane) -> bool:
        share = self._shares[lane]
        if share.used == share.granted or self._now() > share.valid_until:
            try:
                await self._renew(share)
            except LedgerUnavailable:
                share.spent_until = self._now() + 1
        if share.used == share.granted:
            return False
        share.used += 1
        return True

    async def close(self) -> None:
        with suppress(LedgerUnavailable):
            await self._give_back_all()

    async def _renew(self, share: _Share) -> None:
        await self._give_back(share)
        if not await self._reserve(share) and await self._give_back_all():
            await self._reserve(share)

    async def _reserve(self, share: _Share) -> int:
        share.block_id, share.valid_until = new_id(), self._now() + self._block_life_s
        granted, wait_s = await self._quotas.reserve(
            share.block_id,
            self._integration,
            share.rates,
            self._block_size,
            self._block_life_s + _ARRIVAL_MARGIN_S,
        )
        share.granted, share.used = granted, 0
        share.spent_until = 0 if granted else self._now() + min(wait_s or 0, _LONGEST_WAIT_S)
        return granted

    async def _give_back_all(self) -> int:
        return sum([await self._give_back(share) for share in self._shares.values()])

    async def _give_back(self, share: _Share) -> int:
        unused, share.granted = share.granted - share.used, share.used
        if unused:
            await self._quotas.shrink(share.block_id, share.used)
        return unused
