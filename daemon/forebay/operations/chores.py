"""Background work that looks after the daemon. A fault in it must never stop a delivery."""

import structlog

from forebay.errors import Away
from forebay.ledger import Ledger
from forebay.ledger.upkeep import Upkeep
from forebay.tasks import Step, repeat

log = structlog.get_logger()

_LONGEST_LOOK_S = 60


async def on_each_instance(name: str, step: Step, every_s: float) -> None:
    async def guarded() -> None:
        try:
            await step()
        except Away:
            raise
        except Exception:
            log.exception("a chore failed", chore=name)

    await repeat(guarded, every_s)


async def on_one_instance(ledger: Ledger, name: str, step: Step, every_s: float) -> None:
    async def in_turn() -> None:
        if await Upkeep(ledger.shared).take_turn(name, every_s):
            await step()

    await on_each_instance(name, in_turn, min(every_s, _LONGEST_LOOK_S))
