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
    """The `postgresql://` URL of the application's database, which may point to a transaction pooler. The login needs
    `select`, `update` (to lock rows) and `delete` on the table.
    """

    table: Annotated[str, AfterValidator(_table)] = "forebay_outbox"
    """The table's name, with its schema if necessary, as in `"shop.outbox"`. The name is case-sensitive."""

    poll: PositiveDuration = 0.2
    """How often each instance checks the table while it is empty. Each instance uses one connection."""

    ca_file: CaFile | None = None
    """A certificate authority's file. If it is set, Forebay connects with TLS and trusts only this authority. With
    `?sslmode=verify-ca` in the URL, the host name is not checked.
    """
