"""Files every stored submission under its person, and indexes the other addresses and numbers in it.

The first release hashed an address as it was typed, and indexed nothing else. The second did not index lists of
addresses, an edited submission's earlier versions, or the searches under which `http` destinations store remote ids.
"""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import orjson
from asyncpg import Record

from forebay.config.settings import Config
from forebay.contacts.identity import UNKNOWN_FORM, identities, with_current_person
from forebay.ledger.db.database import Connection
from forebay.ledger.db.encryption import Keys
from forebay.model.addresses import address_in
from forebay.model.contacts import person_of
from forebay.model.errors import LedgerFault
from forebay.model.outcomes import NotDone
from forebay.model.submissions import Submission

_PAGE = """
    select id::text, form, received_at, person, payload,
        array(select payload from revision where submission_id = s.id) as versions,
        exists (select from erasure where person = s.person) as is_being_erased
    from submission s where id > $1 order by s.id limit 500
"""

_INDEX = "insert into identity select * from unnest($1::bytea[], $2::uuid[], $3::bool[]) on conflict do nothing"
_ALIAS = "insert into person_alias select * from unnest($1::bytea[], $2::bytea[]) on conflict do nothing"
_REFILE = "update submission set person = $2, payload = $3 where id = $1"

# An opt-out under the old hash is kept as well, because every consent check looks up each spelling.
_MOVE_CONSENT = """
    with consents as (update consent_log set person = $2 where person = $1 and submission_id = $3)
    insert into opt_out (person, shown_by, synced)
    select $2, shown_by, synced from opt_out where person = $1 and lifted_at is null
    on conflict do nothing
"""


async def migrate(connection: Connection, keys: Keys, config: Config) -> None:
    converter, after = _Converter(connection, keys, config), "0" * 32
    while rows := await connection.fetch(_PAGE, after):
        after = rows[-1]["id"]
        for row in rows:
            if not row["is_being_erased"]:
                with suppress(LedgerFault):  # the submission has been erased, or is damaged
                    await converter.convert(row)
        await converter.flush()


class _Converter:
    def __init__(self, connection: Connection, keys: Keys, config: Config) -> None:
        self._connection = connection
        self._keys = keys
        self._forms = {each: form for name, form in config.forms.items() for each in (*form.previous_names, name)}
        self._destinations = config.destinations
        self._index: list[tuple[bytes, str, bool]] = []
        self._aliases: list[tuple[bytes, bytes]] = []

    async def convert(self, row: Record) -> None:
        keys, form = self._keys, self._forms.get(row["form"], UNKNOWN_FORM)
        about, stored = self._open(row, row["payload"])
        current = with_current_person(stored, form)
        person, others = keys.index(current.email or current.phone, identities(current.data, form))
        await self._refile(row, about, stored, current, person)
        self._index += [(each, stored.id, False) for each in others]
        owner = person or keys.submission(stored.id)
        for payload in row["versions"]:
            _, version = self._open(row, payload)
            former, former_others = keys.index(version.email or version.phone, identities(version.data, form))
            self._index += [
                (each, stored.id, True) for each in {former, *former_others} - others if each and each != person
            ]
            self._aliases += [(owner, former)] if former and former != person else []
        for name in form.destinations:
            with suppress(NotDone):  # its search cannot be rendered, so nothing was stored under it
                if (chosen := self._destinations[name].contact_for(stored, "")) and keys.person(chosen[0]) != owner:
                    self._aliases.append((owner, keys.person(chosen[0])))

    async def flush(self) -> None:
        for statement, rows in ((_INDEX, self._index), (_ALIAS, self._aliases)):
            if rows:
                await self._connection.execute(statement, *zip(*rows, strict=True))
                rows.clear()

    def _open(self, row: Record, payload: bytes) -> tuple[dict[str, Any], Submission]:
        first_line, _, data_json = self._keys.unseal(payload, row["id"]).partition(b"\n")
        about = orjson.loads(first_line)
        stored = Submission(row["id"], row["form"], row["received_at"], address_in(about["email"]), data_json)
        return about, replace(stored, phone=about.get("phone"), source=about.get("source"))

    async def _refile(
        self, row: Record, about: dict[str, Any], stored: Submission, current: Submission, person: bytes | None
    ) -> None:
        changed = about | {"email": current.email, "phone": current.phone, "undecided": current.undecided}
        changed = {name: value for name, value in changed.items() if value or name not in ("phone", "undecided")}
        old_person = row["person"]
        if changed == about and person == old_person:
            return
        payload = self._keys.seal(orjson.dumps(changed) + b"\n" + stored.data_json, stored.id)
        await self._connection.execute(_REFILE, stored.id, person, payload)
        if not (person and old_person and person != old_person):
            return
        if stored.email and current.email and person_of(stored.email) == person_of(current.email):
            await self._connection.execute(_MOVE_CONSENT, old_person, person, stored.id)
            await self._move_sync_states(old_person, person)
        else:
            self._aliases.append((person, old_person))

    async def _move_sync_states(self, old: bytes, new: bytes) -> None:
        """A state is sealed together with its hash, so moving it means sealing it again."""
        take = "delete from memo where person = $1 returning scope, stamp, sealed"
        for scope, stamp, sealed in await self._connection.fetch(take, old):
            with suppress(LedgerFault):
                state = self._keys.unseal(sealed, f"a memo for {scope} ({old.hex()})")
                resealed = self._keys.seal(state, f"a memo for {scope} ({new.hex()})")
                add = "insert into memo values ($1, $2, $3, $4) on conflict do nothing"
                await self._connection.execute(add, new, scope, stamp, resealed)
