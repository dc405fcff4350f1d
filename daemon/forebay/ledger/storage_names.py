"""Storage names: the permanent names under which forms, destinations and integrations are stored.

Each of these gets its storage name when the daemon first sees it, and keeps it through every rename. The
ledger's stores translate names in their arguments and results, so a rename changes one row of `storage_name`.
"""

import itertools
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import astuple, dataclass
from typing import Any, TypeVar

from asyncpg import Record

from forebay.config.previous_names import GROUPS, Renamable
from forebay.config.settings import Config
from forebay.ledger.db.database import Connection, Database

T = TypeVar("T")

_LOCK = "lock table storage_name in exclusive mode"
_READ = "select kind, stored, name, earlier_name, is_merged from storage_name"
_WRITE = """
    insert into storage_name values ($1, $2, $3, $4, $5)
    on conflict (kind, stored) do update set name = $3, earlier_name = $4, is_merged = $5
"""

# A form and a destination may have the same name. In the SQL tables of counts, these counters belong to a form, and all
# others to a destination.
_FORM_COUNTERS = ("received", "purged.received", "quarantined")

# A contact's scope is an optional label, the name of a destination or an integration, and an optional audience.
_SCOPE = re.compile(r"(destinations\.|mail from |records at |)([^/]*)(.*)", re.DOTALL)


@dataclass(frozen=True)
class StorageName:
    """A row of `storage_name`."""

    kind: str
    stored: str
    name: str
    earlier_name: str | None = None
    is_merged: bool = False


def bring_up_to_date(kind: str, known: Iterable[StorageName], tables: Mapping[str, Renamable]) -> list[StorageName]:
    """Return the `storage_name` rows of one kind (forms, destinations or integrations), updated to match `tables`."""
    found = {each.stored: each for each in known}
    listed = {each for name, table in tables.items() for each in (name, *table.previous_names)}
    for name, table in tables.items():
        names = (name, *reversed(table.previous_names))
        # There are several matches if the new name was in use before `previous_names` was added.
        matches = [each for each in found.values() if each.name in names]
        matches.sort(key=lambda each: (each.is_merged, names.index(each.name)))
        # While instances reload one at a time, some still use the name from before the latest rename.
        behind = [
            each
            for each in found.values()
            if each.earlier_name in names and each.name not in listed and not each.is_merged
        ]
        if not matches and any(each.earlier_name == name for each in behind):
            continue
        matches = matches or behind[:1] or [StorageName(kind, _unused(name, found), name)]
        for each in matches:
            earlier = next((old for old in (each.name, each.earlier_name) if old in table.previous_names), None)
            found[each.stored] = StorageName(kind, each.stored, name, earlier, is_merged=each is not matches[0])
    return list(found.values())


def _unused(name: str, taken: Collection[str]) -> str:
    """Choose a new storage name: the configured name, plus a suffix if that storage name is already `taken`."""
    candidates = itertools.chain([name], (f"{name}~{n}" for n in itertools.count(2)))
    return next(each for each in candidates if each not in taken)


class Namespace:
    """Translates the names of forms, of destinations or of integrations. A name that has no row stands for itself."""

    def __init__(self) -> None:
        self._stored: dict[str, str] = {}
        self._configured: dict[str, str] = {}
        # Old storage name -> surviving storage name, where `previous_names` was added after the new name was already in
        # use.
        self.merged: dict[str, str] = {}

    def stored(self, name: T) -> T:
        """Translate a configured name to its storage name. None is passed through, for optional filters."""
        return self._stored.get(name, name)  # type: ignore[call-overload, no-any-return]

    def all_stored(self, names: Iterable[str]) -> list[str]:
        return [self._stored.get(name, name) for name in names]

    def with_merged(self, names: Iterable[str]) -> list[str]:
        """Every storage name under which the history of these configured names is stored."""
        stored = self.all_stored(names)
        return stored + [old for old, new in self.merged.items() if new in stored]

    def configured(self, stored: T) -> T:
        return self._configured.get(stored, stored)  # type: ignore[call-overload, no-any-return]

    def by_name(self, rows: Iterable[Sequence[Any] | Record]) -> dict[str, Any]:
        """Converts rows of a storage name and a value to a dictionary with configured names as keys."""
        return {self.configured(stored): value for stored, value in map(tuple, rows)}

    def adopt(self, rows: Sequence[StorageName], tables: Mapping[str, Renamable]) -> None:
        in_use = [each for each in rows if not each.is_merged]
        # Old names stay, because spooled posts and the calls that began before a reload still use them.
        self._stored |= {each.earlier_name: each.stored for each in in_use if each.earlier_name}
        self._stored |= {each.name: each.stored for each in in_use}
        self._stored |= {old: self.stored(name) for name, table in tables.items() for old in table.previous_names}
        self.merged = {each.stored: self._stored[each.name] for each in rows if each.is_merged}
        self._configured = {each.stored: each.name for each in in_use} | {self.stored(name): name for name in tables}
        self._configured |= {old: self._configured[new] for old, new in self.merged.items()}


class StorageNames:
    def __init__(self) -> None:
        self.forms, self.destinations, self.integrations = Namespace(), Namespace(), Namespace()
        self.is_saved = True
        self._rows: list[StorageName] = []
        self._config: Config | None = None

    def adopt(self, config: Config) -> None:
        """Use this configuration's names from now on. This needs no database, so that a reload works in an outage."""
        known, self._rows, self._config = self._rows, [], config
        for kind in GROUPS:
            tables = getattr(config, kind)
            rows = bring_up_to_date(kind, [each for each in known if each.kind == kind], tables)
            getattr(self, kind).adopt(rows, tables)
            self._rows += rows
        self.is_saved = False

    async def save(self, database: Database, config: Config) -> None:
        async with database.transaction() as transaction:
            await self.load(transaction, config, save=True)
            saved = self._config
        self.is_saved = self._config is saved

    async def load(self, transaction: Connection, config: Config, *, save: bool) -> None:
        """Read the stored rows. The daemon also saves its changes to them, whereas a command does not."""
        if save:
            await transaction.execute(_LOCK)
        rows = [StorageName(*row) for row in await transaction.fetch(_READ)]
        self._rows = rows
        self.adopt(self._config or config)  # a reload may have come while the database was unavailable
        if save:
            await transaction.executemany(_WRITE, map(astuple, set(self._rows) - set(rows)))

    def rows(self, records: Iterable[Record | Mapping[str, Any]]) -> list[dict[str, Any]]:
        """Converts records to dictionaries, with configured names in the columns that hold names."""
        columns = {
            "form": self.forms,
            "on_finished": self.forms,
            "destination": self.destinations,
            "integration": self.integrations,
        }
        return [
            {column: columns[column].configured(value) if column in columns else value for column, value in row.items()}
            for row in records
        ]

    def counted(self, stored: str, counter: str) -> tuple[str, str]:
        """Return (configured name, counter) for a row of an SQL table of counts."""
        return (self.forms if counter in _FORM_COUNTERS else self.destinations).configured(stored), counter

    def stored_scope(self, scope: str) -> str:
        namespace, label, name, audience = self._parts(scope)
        return label + namespace.stored(name) + audience

    def configured_scope(self, scope: str) -> str:
        namespace, label, name, audience = self._parts(scope)
        return label + namespace.configured(name) + audience

    def _parts(self, scope: str) -> tuple[Namespace, str, str, str]:
        label, name, audience = _SCOPE.findall(scope)[0]
        return self.integrations if label in ("", "records at ") else self.destinations, label, name, audience
