"""Checks a destination's mapping against the account's fields, both for each lead and for `check --live`."""

import re
import time
from collections.abc import Awaitable, Callable, Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, NamedTuple

import orjson

from forebay.connectors.attempt import Attempt, Vault
from forebay.connectors.crm.api import Refused
from forebay.connectors.crm.fields import NEEDED_ADDRESS_PARTS, Field, Kind, Schema, convert
from forebay.connectors.crm.settings import CrmDestination
from forebay.connectors.net.batcher import Batcher
from forebay.contacts.overwriting import Record, Values
from forebay.model.outcomes import Forbidden, Rejected, Withheld
from forebay.model.submissions import Submission
from forebay.model.typed_values import DateOrder, Unfit
from forebay.templates.inspection import paths_read, text_around_expressions
from forebay.templates.render import FieldMap, Variables

# The cache's lifetime must not exceed the overlap between opt-out polls. Otherwise a poll could miss opt-outs that are
# recorded in a new field.
_FRESH_S = 600
_LONGEST_GAP_S = 60
_EVERYONE = 1_000_000


class Suspicion(NamedTuple):
    """Evidence that the CRM's field definitions have changed, so that the cached schema may be out of date."""

    since: float  # by `time.monotonic`; a schema fetched after this time needs no refresh
    about: Collection[str]  # the problems seen, each naming a field


class SchemaCache:
    """An account's field definitions. The vault keeps a copy, so that a preview can convert values with no call."""

    def __init__(self, describe: Callable[[Attempt], Awaitable[Schema]], vault: Vault, crm: str) -> None:
        self._describe = describe
        self._vault, self._stored_as = vault, f"fields\0{crm}"
        self._fetches = Batcher(self._fetch_for, _EVERYONE)
        self._schema: Schema = {}
        self._fetched_at = -float("inf")
        self._gaps_s: dict[str, float] = {}

    async def get(self, attempt: Attempt, suspicion: Suspicion | None = None) -> Schema:
        """Return the schema, fetching it again if it is old or may have changed.

        When a fetch finds no change, the wait before the same problem causes another fetch doubles. So leads with
        invalid values cause few extra API calls.
        """
        return await self._fetches.submit(suspicion, attempt) if self._is_due(suspicion) else self._schema

    async def last_fetched(self) -> Schema:
        """The schema that any instance last fetched. It is empty if none has, or if there is no database."""
        if not self._schema:
            with suppress(Withheld):
                stored = orjson.loads(await self._vault.get(self._stored_as) or "{}")
                self._schema = {name: Field(**each | {"kind": Kind(each["kind"])}) for name, each in stored.items()}
        return self._schema

    def _is_due(self, suspicion: Suspicion | None) -> bool:
        age_s = time.monotonic() - self._fetched_at
        about = suspicion.about if suspicion and suspicion.since > self._fetched_at else ()
        return age_s >= _FRESH_S or any(age_s >= self._gaps_s.get(each, 0) for each in about)

    async def _fetch_for(self, suspicions: list[Suspicion | None], attempt: Attempt) -> list[Schema]:
        if any(map(self._is_due, suspicions)):
            try:
                schema = await self._describe(attempt)
            except Forbidden:
                raise
            except Rejected as rejection:  # a refused schema request is not the lead's fault
                raise Forbidden(f"its fields cannot be read: {rejection.cause}", rejection.status) from None
            if schema != self._schema:
                with suppress(Withheld):
                    await self._vault.put(self._stored_as, orjson.dumps(schema).decode())
            if schema != self._schema or self._is_due(None):
                self._gaps_s.clear()
            else:
                for each in {each for suspicion in suspicions if suspicion for each in suspicion.about}:
                    self._gaps_s[each] = min(max(2 * self._gaps_s.get(each, 0), 1), _LONGEST_GAP_S)
            self._schema, self._fetched_at = schema, time.monotonic()
        return [self._schema] * len(suspicions)


_WITHOUT_WORDS = (Kind.YES_NO, Kind.NUMBER, Kind.INTEGER)


@dataclass(slots=True)
class Fitted:
    """One lead's values, converted to the types of the CRM's fields."""

    values: Values = field(default_factory=dict, repr=False)
    left_out: dict[str, str] = field(default_factory=dict)
    faults: list[str] = field(default_factory=list)  # problems with the mapping, as opposed to this lead's values

    @property
    def problems(self) -> list[str]:
        """The problems that a freshly fetched schema might resolve."""
        return [*self.faults, *(f"{name}: {reason}" for name, reason in self.left_out.items())]


def fit(rendered: Mapping[str, Any], schema: Schema, order: DateOrder) -> Fitted:
    fitted = Fitted()
    for name, value in rendered.items():
        if fault := _unwritable(name, schema.get(name)):
            fitted.faults.append(fault)
            continue
        try:
            fitted.values[name], loss = convert(value, schema[name], order)
        except Unfit as unfit:
            loss = str(unfit)
        if loss:
            fitted.left_out[name] = loss
    return fitted


def mapped_by(destinations: Iterable[CrmDestination]) -> set[str]:
    return {name for each in destinations for name in each.mapped}


def leave_out(fitted: Fitted, refusal: Refused, settings: CrmDestination) -> None:
    """Drop from `fitted` the values that the vendor refused. Raises an outcome if that cannot fix the refusal."""
    if unmapped := sorted(refusal.needed.difference(settings.mapped)):
        raise Forbidden(f"required, but not mapped: {', '.join(unmapped)}", refusal.status)
    if not (names := refusal.codes.keys() & fitted.values.keys() - refusal.needed):
        raise refusal
    for name in names:
        del fitted.values[name]
        fitted.left_out[name] = f"refused: {refusal.codes[name]}"


def with_held(values: Values, record: Record, schema: Schema) -> Values:
    """Return `values`, with the record's current options added to each multi-select field that never loses options."""
    adding = (name for name in values.keys() & record.values.keys() if schema[name].only_adds)
    return values | {
        name: [each for each in schema[name].options if each in values[name] or each in record.values[name]]
        for name in adding
    }


def faults_of(settings: CrmDestination, schema: Schema) -> list[str]:
    """Return the mapping's problems that need no lead to detect, such as a required field that is not mapped."""

    def faults() -> Iterator[str | None]:
        for name in settings.mapped:
            yield _unwritable(name, schema.get(name)) or _unsuited(name, schema[name], settings)
        for name, each in schema.items():
            if each.required and name not in settings.mapped:
                yield f"{name} is required, but not mapped"

    return list(filter(None, faults()))


def _unwritable(name: str, described: Field | None) -> str | None:
    if described is None:
        return f"{name} is missing, or hidden from this user"
    if not described.writable:
        return f"{name} is read-only"
    return f"{name} takes {described.kind}" if described.kind is Kind.UNSUPPORTED else None


def _unsuited(name: str, described: Field, settings: CrmDestination) -> str | None:
    if described.hidden:
        return f"{name} is hidden"
    if described.kind is Kind.ADDRESS:
        lacking = [f"{name}.{part}" for part in NEEDED_ADDRESS_PARTS if f"{name}.{part}" not in settings.sources]
        return f"{name} takes {described.kind}: map {', '.join(lacking)}" if lacking else None
    if (source := settings.sources.get(name)) is None or not _can_fit(source, described, settings.date_order):
        return f"{name} takes {described.kind}, which its mapping does not give"
    return None


def _can_fit(source: object, described: Field, order: DateOrder) -> bool:
    """Whether a template could give a value of the field's type, judged by rendering it for an empty submission."""
    text = str(source)
    own_words = re.search(r"[^\W\d]", text_around_expressions(text) or "")
    if described.kind in _WITHOUT_WORDS and own_words:
        return False
    if described.options and ("form",) in paths_read(text):
        return True  # the template reads the form's name, which may well be one of the field's options
    blank = Submission("id", "form", datetime.now(UTC), "someone@example.com", b"{}")
    fitted = fit(FieldMap("fields", {"": source}).render(Variables(blank, "key")), {"": described}, order)
    return not fitted.left_out
