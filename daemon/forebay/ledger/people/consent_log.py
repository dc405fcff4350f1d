"""Each person's record of consents, opt-outs and opt-ins. A consent carries its own encrypted proof."""

import asyncio
from typing import Any, NamedTuple

import orjson

from forebay.ledger import Ledger
from forebay.ledger.db.group_commit import GroupCommit
from forebay.model.submissions import Submission

_PATIENCE_S = 5

# A retry or a replay keeps the first proof, even if `consent_text` has changed since.
_ADD = """
    insert into consent_log (kind, person, at, source, submission_id, form, field, proof)
    select 'consent', *
    from unnest($1::bytea[], $2::timestamptz[], $3::text[], $4::uuid[], $5::text[], $6::text[], $7::bytea[])
    on conflict do nothing
"""

_HISTORY = """
    select at, kind, source, form, field, submission_id::text, proof
    from consent_log where person = any ($1) order by at
"""


class Proof(NamedTuple):
    text: str | None  # the rendered `consent_text`
    answer: str  # what was posted in the `consent_field`
    page: str | None
    ip: str | None


class ConsentLog:
    def __init__(self, ledger: Ledger) -> None:
        self._database = ledger.shared
        self._names = ledger.names
        self._keys = ledger.keys
        self._writes = GroupCommit(self._add_all, patience_s=_PATIENCE_S)

    def add(
        self, person: str, submission: Submission, destination: str, field: str, proof: Proof
    ) -> asyncio.Future[None]:
        source, form = self._names.destinations.stored(destination), self._names.forms.stored(submission.form)
        sealed = self._keys.seal(orjson.dumps(proof._asdict()), _owner(submission.id))
        return self._writes.submit(
            (self._keys.person(person), submission.received_at, source, submission.id, form, field, sealed)
        )

    async def history(self, person: str, *, with_proof: bool) -> list[dict[str, Any]]:
        """The person's consents, opt-outs and opt-ins, oldest first. The caller must audit any access to the proof."""
        rows = self._names.rows(await self._database.fetch(_HISTORY, self._keys.all_person_hashes(person)))
        for row in rows:
            name_of = self._names.destinations.configured if row["kind"] == "consent" else self._names.configured_scope
            row["source"], sealed = name_of(row["source"]), row.pop("proof")
            if with_proof:
                row["proof"] = sealed and orjson.loads(self._keys.unseal(sealed, _owner(row["submission_id"])))
        return rows

    async def _add_all(self, consents: list[tuple[Any, ...]]) -> list[None]:
        await self._database.fetch(_ADD, *zip(*consents, strict=True))
        return [None] * len(consents)


def _owner(submission_id: str) -> str:
    """The associated data for encrypting a proof. Changing this text would make stored proofs unreadable."""
    return f"the consent in {submission_id}"
