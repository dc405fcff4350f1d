"""Opting someone out, or back in, by hand."""

from typing import Any

from forebay.config.routing import directories
from forebay.config.settings import Config
from forebay.ledger import Ledger
from forebay.people import OptOut

_SOURCE = "the command line"


async def opt_out(config: Config, ledger: Ledger, email: str) -> bool:
    """Whether that changed anything."""
    return await ledger.opt_outs.opt_out(OptOut(email, _SOURCE), directories(config.destinations))


async def opt_in(ledger: Ledger, email: str) -> bool:
    return await ledger.opt_outs.opt_in(email, _SOURCE)


async def consent_record(ledger: Ledger, email: str) -> dict[str, Any]:
    standing = await ledger.opt_outs.standing(email)
    return {"opted_out": standing.opted_out, "history": await ledger.opt_outs.history(email)}
