"""Batches: many items that are stored together, and the `on_finished` submission that marks the end of each batch."""

import hashlib
import io
from collections import Counter
from collections.abc import Awaitable, Callable, Collection, Iterator, Sequence
from contextlib import suppress
from typing import Any

import orjson
import structlog

from forebay.config.forms import Form
from forebay.config.limits import Limits
from forebay.config.schedules import LONGEST_DEADLINE_S
from forebay.config.section import suggest
from forebay.config.settings import Config
from forebay.config.units import format_duration, parse_duration
from forebay.intake.entries import key_text, make_entry, own_key, require_size, run_time, sharing_the_loop, too_large
from forebay.intake.http.bodies import refusing_bad_json
from forebay.intake.http.context import key_conflict
from forebay.intake.http.json_stream import JsonStream, ValueTooLarge
from forebay.intake.http.refusal import Refusal, past_limit, refuse
from forebay.ledger import Ledger
from forebay.ledger.reports.queries import Reports, Row
from forebay.ledger.submissions.batches import Batches
from forebay.ledger.submissions.store import Submissions
from forebay.model import exact_json
from forebay.model.batches import Intake, storable
from forebay.model.errors import LedgerUnavailable
from forebay.model.states import Lane, State
from forebay.model.submissions import Ending, Entry, Receipt, Verdict


async def store_batch(
    submissions: Submissions,
    config: Config,
    name: str,
    body: bytes,
    key: str | None,
    sender: str,
    audit_import: Callable[[str, str, Sequence[str]], Awaitable[None]],
    allowed_forms: Collection[str] | None = None,
) -> dict[str, Any]:
    """Store the valid items, and report each invalid item in the result.

    If the batch is part of an import, `audit_import` is given the entry's subject, the batch's id and its
    submissions' ids. `allowed_forms` limits the forms that `on_finished` may name.
    """
    form, limits = config.forms[name], config.limits
    document = _Document(body, form, limits, allowed_forms or config.forms)
    checked: list[Entry | str] = []
    rows: list[int] = []
    digest = hashlib.sha256()
    async for index, item in sharing_the_loop(enumerate(document.items())):
        rows.append(index + 1)
        try:
            rows[-1] = _line_of(item) or rows[-1]
            if isinstance(item, dict) and isinstance(error := item.get("error"), str) and error:
                raise refuse(400, "INVALID_ITEM", storable(error))  # the sender could not read this row
            # If the batch has an idempotency key, an item without an id is keyed by its index, so a resend is a repeat.
            entry = item_entry(name, form, limits, item, None if key is None else own_key("batch", key, index))
        except Refusal as refusal:
            checked.append(str(refusal))
        else:
            checked.append(entry)
            if key is not None:
                digest.update(
                    exact_json.dumps([index, ascii(entry.key), entry.run_at or entry.delay_s]) + entry.comparable
                )
    entries = [each for each in checked if isinstance(each, Entry)]
    if document.destinations:
        digest.update(exact_json.dumps(document.destinations))
        for entry in entries:
            entry.destinations = document.destinations

    if not document.overwrites:
        digest.update(b"fills only")
        for entry in entries:
            entry.overwrites = False

    if ending := Ending(document.on_finished, document.deadline_s):
        digest.update(exact_json.dumps([ending.on_finished, ending.deadline_s]))

    batch = await submissions.open_batch(
        name, key, digest.digest(), ending, document.imported or f"a request by {sender}"
    )
    if batch.verdict is Verdict.CONFLICT:
        raise key_conflict()
    receipts = iter(await submissions.store_batch(batch.id, entries))
    results = [item_result(next(receipts) if isinstance(each, Entry) else each) for each in checked]
    statuses = Counter(each["status"] for each in results)
    intake = Intake(statuses["received"], statuses["duplicate"])
    for row, result in zip(rows, results, strict=True):
        if error := result["error"]:
            intake.reject(row, error)
    try:
        await submissions.mark_stored(batch.id, intake)
    except LedgerUnavailable:
        # The items are stored, and a 503 would make a sender without an idempotency key double them.
        if ending or document.imported:
            raise
    if document.imported:
        # A request that is repeated after a lost reply finds only duplicates, and must write the same entry.
        subject = f"{len(rows):,} {'row' if len(rows) == 1 else 'rows'} to {name} in batch {batch.id}"
        ids = [each["id"] for each in results if each["id"]]
        await audit_import(f"{subject}: {document.imported}", batch.id, ids)
    counts = {name: getattr(intake, name) for name in ("received", "duplicates", "rejected")}
    return {"batch_id": batch.id, **counts, "items": results}


def _line_of(item: Any) -> int | None:
    """Take an imported item's `line` out of the item."""
    if not isinstance(item, dict) or (line := item.pop("line", None)) is None:
        return None
    if type(line) is not int or not 0 < line < 2**31:
        raise refuse(400, "INVALID_ITEM", "line must be a positive whole number.")
    return line


def item_entry(name: str, form: Form, limits: Limits, item: Any, default_key: str | None = None) -> Entry:
    if not isinstance(item, dict) or not isinstance(item.get("data"), dict):
        raise refuse(400, "INVALID_ITEM", 'An item must be an object whose "data" is an object.')
    for key in item.keys() - (known := ("id", "data", "delay", "run_at")):
        raise unknown("key", key, known)
    item_key = key_text(item.get("id"), "id") or default_key
    entry = make_entry(name, form, limits, item["data"].items(), key=item_key, lane=Lane.BULK)
    require_size(entry, limits)
    # Copy the bytes, because orjson over-allocates 4 KB for each result, and a batch keeps thousands of results.
    entry.data_json, entry.comparable = bytes(memoryview(entry.data_json)), bytes(memoryview(entry.comparable))
    if item.get("delay") is not None:
        entry.delay_s = _delay(item["delay"], limits)
    if item.get("run_at") is not None:
        if item.get("delay") is not None:
            raise refuse(400, "INVALID_ITEM", "An item may have delay or run_at, but not both.")
        entry.run_at = run_time(item["run_at"], "run_at", limits)
    return entry


class _Document:
    """A batch request's body, read as a stream. Its options are set only after `items()` has been read to the end."""

    def __init__(self, body: bytes, form: Form, limits: Limits, forms: Collection[str]) -> None:
        self._json = JsonStream(io.BytesIO(body), longest=limits.batch_size, most_members=limits.submission_size)
        self._form = form
        self._forms = forms
        self._limits = limits
        self.destinations: tuple[str, ...] = ()
        self.overwrites = True
        self.on_finished: str | None = None
        self.deadline_s: float | None = None
        self.imported: str | None = None  # describes the file, if the batch is part of an import

    def items(self) -> Iterator[Any]:
        try:
            with refusing_bad_json(self._limits):
                yield from self._read()
        except ValueTooLarge:
            raise too_large(self._limits) from None

    def _read(self) -> Iterator[Any]:
        json, most, seen = self._json, self._limits.batch_items, set()
        invalid = refuse(400, "INVALID_BATCH", 'The body must be a JSON object with one list of "items".', "items")
        if json.peek() != "{":
            raise invalid
        for name in json.members():
            if name not in (known := ("items", "destinations", "overwrite", "on_finished", "deadline", "import")):
                raise unknown("key", name, known)
            if name in seen or (name == "items" and json.peek() != "["):
                raise invalid
            seen.add(name)
            if name != "items":
                self._set_option(name, json.value())
                continue
            for index, _ in enumerate(json.elements()):
                if index == most:
                    raise past_limit("batch_items", f"There are more than {most:,} items")
                yield json.value()
        json.end()
        if "items" not in seen:
            raise invalid

    def _set_option(self, name: str, value: Any) -> None:
        match name, value:
            case "destinations", _:
                self.destinations = self._some_destinations(value)
            case "overwrite", bool():
                self.overwrites = value
            case "overwrite", _:
                raise refuse(400, "INVALID_BATCH", "overwrite must be true or false.", name)
            case _, None:
                pass
            case "on_finished", str() if value in self._forms:
                self.on_finished = value
            case "on_finished", _:
                problem = f"on_finished must name a form; {suggest(str(value)[:50], self._forms)}"
                raise refuse(400, "INVALID_BATCH", problem, name)
            case "import", {"file": str(file), "by": str(by)} if len(value) == 2:
                self.imported = storable(f"the file {file[:200]}, imported by {by[:200]}")
            case "import", _:
                raise refuse(400, "INVALID_BATCH", 'import must be an object with the texts "file" and "by".', name)
            case "deadline", _:
                self.deadline_s = _deadline(value)

    def _some_destinations(self, names: object) -> tuple[str, ...]:
        if not isinstance(names, list) or not names:
            raise refuse(
                400, "INVALID_BATCH", "destinations must list some of the form's destinations.", "destinations"
            )
        for name in names:
            if name not in self._form.destinations:
                raise unknown("destination", str(name), self._form.destinations)
        return tuple(sorted(set(names)))


def _delay(text: object, limits: Limits) -> float:
    try:
        delay_s = parse_duration(text)
    except ValueError as error:
        raise refuse(400, "INVALID_ITEM", f"delay: {error}.") from None
    if delay_s > limits.delay:
        raise past_limit("delay", f"The delay is longer than {format_duration(limits.delay)}")
    return delay_s


def _deadline(text: object) -> float:
    with suppress(ValueError):
        if 0 < (deadline_s := parse_duration(text)) <= LONGEST_DEADLINE_S:
            return deadline_s
    raise refuse(400, "INVALID_BATCH", 'deadline must be a duration of up to a year, such as "2h".', "deadline")


def unknown(kind: str, name: str, known: tuple[str, ...]) -> Refusal:
    return refuse(400, f"UNKNOWN_{kind.upper()}", f"Unknown {kind} {name[:50]!a}; {suggest(name[:50], known)}")


def item_result(outcome: Receipt | str) -> dict[str, str | None]:
    if isinstance(outcome, str):
        return {"id": None, "status": "rejected", "error": outcome}
    if outcome.verdict is Verdict.CONFLICT:
        return item_result(str(key_conflict()))
    return {"id": outcome.id, "status": outcome.verdict, "error": None}


log = structlog.get_logger()

_FINAL_STATES = (State.DELIVERED, State.SUPPRESSED, State.DEAD, State.CANCELLED)


async def finish_batches(config: Config, ledger: Ledger) -> None:
    for batch_id, form in await Batches(ledger, config.destinations).may_have_ended():
        # While a new configuration is being rolled out, leave the batch to an instance that has its `on_finished` form.
        if form is None or form in config.forms:
            await _finish(config, ledger, batch_id, form)


async def _finish(config: Config, ledger: Ledger, batch_id: str, form: str | None) -> None:
    async with ledger.transaction() as transaction:
        batches = Batches(transaction, config.destinations)
        if not await batches.finish(batch_id) or not (batch := await Reports(transaction).batch(batch_id)):
            return
        notice = _notice(batch, await batches.size(batch_id))
        if form:
            # Skip the form's `required` and `types` rules, which could otherwise refuse the notice.
            entry = Entry(form, orjson.dumps(notice), None, config.forms[form].destinations, Lane.LIVE)
            await Submissions(transaction).store_alone(entry)
    log.info("batch finished", **{name: notice[name] for name in ("batch_id", "form", "late", "total", "dead")})


def _notice(batch: Row, total: int) -> dict[str, Any]:
    destinations = {
        name: {end.value: counts[end] for end in _FINAL_STATES} | {"blocked": counts[State.PENDING]}
        for name, counts in batch["destinations"].items()
    }
    return {
        "batch_id": batch["id"],
        **{name: batch[name] for name in ("form", "received_at", "finished_at", "deadline")},
        "late": bool(batch["deadline"] and batch["finished_at"] > batch["deadline"]),
        "total": total,
        "deliveries": sum(sum(each.values()) for each in destinations.values()),
        **{end: sum(each[end] for each in destinations.values()) for end in (*map(str, _FINAL_STATES), "blocked")},
        "destinations": destinations,
    }
