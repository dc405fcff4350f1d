"""Settings of an outbox: an SQL table of submissions in an application's own database."""

import re
from typing import Annotated

from pydantic import AfterValidator

from forebay.config.section import CaFile, DatabaseUrl, Section
from forebay.config.units import PositiveDuration


def _table(name: str) -> str:
    if not re.fullmatch(r"[\w-]+(\.[\w-]+)?", name):
        raise ValueError('expected a name such as "forebay_outbox" or "shop.outbox", without quotes')
    return name


class Outbox(Section):
    url: DatabaseUrl
    table: Annotated[str, AfterValidator(_table)] = "forebay_outbox"
    poll: PositiveDuration = 0.2
    ca_file: CaFile | None = None
