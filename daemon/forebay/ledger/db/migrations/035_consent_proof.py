"""Copy the proof of each earlier consent out of its submission, if that is still stored. The wording is not known."""

from contextlib import suppress

import orjson

from forebay.config.settings import Config
from forebay.ledger.db.database import Connection
from forebay.ledger.db.encryption import Keys
from forebay.model import exact_json
from forebay.model.answers import answer, as_text
from forebay.model.errors import LedgerFault

_PAGE = """
    select page.id::text, s.payload, array(select distinct field from consent_log where submission_id = page.id)
    from (select distinct submission_id as id from consent_log where submission_id > $1 order by 1 limit 500) as page
        left join lateral (select payload from submission where id = page.id limit 1) as s on true
    order by page.id
"""
_UPDATE = "update consent_log set proof = $3 where submission_id = $1 and field = $2"


async def migrate(connection: Connection, keys: Keys, config: Config) -> None:
    after = "00000000-0000-0000-0000-000000000000"
    while rows := await connection.fetch(_PAGE, after):
        after, proofs = rows[-1][0], []
        for submission_id, payload, fields in rows:
            with suppress(LedgerFault):  # the submission is gone, erased or damaged
                about, _, data_json = keys.unseal(payload or b"", submission_id).partition(b"\n")
                source, data = orjson.loads(about).get("source") or {}, exact_json.loads(data_json)
                for field in fields:
                    proof = {"text": None, "answer": as_text(answer(data.get(field)))}
                    proof |= {"page": source.get("page"), "ip": source.get("ip")}
                    sealed = keys.seal(orjson.dumps(proof), f"the consent in {submission_id}")
                    proofs.append((submission_id, field, sealed))
        await connection.executemany(_UPDATE, proofs)
