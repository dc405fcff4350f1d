"""Exports stored submissions as CSV or JSON Lines, in constant memory."""

import codecs
import csv
import io
import re
from collections.abc import AsyncIterator, Callable, Iterable
from functools import partial
from typing import Annotated, Literal

import orjson
from pydantic import Field

from forebay.ledger.submissions.archive import Archive
from forebay.model.answers import as_text
from forebay.model.errors import ForebayError
from forebay.model.local_time import zone
from forebay.model.reports import InboxFilter
from forebay.model.submissions import Submission
from forebay.operations.actions.inbox import open_inbox
from forebay.operations.arguments import Filters
from forebay.operations.context import Audit, Context, Role, on_submissions
from forebay.operations.declaration import Cli, Download, operation
from forebay.operations.names import require_forms

Format = Literal["csv", "jsonl"]
CONTENT_TYPES = {"jsonl": "application/x-ndjson", "csv": "text/csv"}

_EXPORTED = Audit("exported", "{what} {origin}")
_CHUNK_SIZE = 2**20
ABOUT = ("id", "form", "received_at")
# Matches a cell that a spreadsheet would run as a formula. The export escapes such a cell with an apostrophe, and the
# import removes it. A formula that already starts with apostrophes matches too, so that it keeps them after an import.
_FORMULA = re.compile(r"'*(?:[\t\r\n]|\s*[-+=@\uff0d\uff0b\uff1d\uff20])")
_RENAMED = re.compile(rf"(data\.)*({'|'.join(ABOUT)})")
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+(\.[0-9]+)?")


@operation(
    Role.ADMIN,
    scoped=True,
    route="POST /export",
    operation_id="exportSubmissions",
    audit=_EXPORTED,
)
async def export(
    context: Context,
    selection: Filters,
    kind: Annotated[
        Format,
        Field(alias="format"),
        Cli(default=None, help="The default follows the extension of --output, or else is csv."),
    ] = ("jsonl"),
    quarantined: Annotated[bool, Field(description="Export the quarantined submissions instead.")] = False,
) -> "Export":
    """Export stored submissions, with their fields, as CSV or JSON Lines."""
    await require_forms(context.config, context.ledger, selection.forms)
    webhooks = ((name, form.webhook) for name, form in context.config.forms.items() if form.webhook)
    # Some webhook senders post only a notification, and Forebay fetches the lead later. The notifications are stored
    # under a form of their own, which the export leaves out unless the operator selects that form by name.
    not_leads = {each.notifications_of(name) for name, each in webhooks}.difference(selection.forms or ())

    async def read(damaged: set[str]) -> AsyncIterator[Submission]:
        async for each in Archive(context.ledger).read(selection, damaged, quarantined=quarantined):
            if each.form not in not_leads:
                yield each

    return Export(context, read, kind, quarantined)


@operation(Role.ADMIN, scoped=True, audit=_EXPORTED)
async def export_inbox(context: Context, wanted: InboxFilter) -> "Export":
    """Export exactly what the inbox lists under these filters, as CSV."""
    matches = await open_inbox(context, wanted)

    async def read(damaged: set[str]) -> AsyncIterator[Submission]:
        async for ids, _ in matches.walk(newer=True):
            async for each in Archive(context.ledger).each_of(ids, damaged):
                if not each.is_opt_out:
                    yield each

    return Export(context, read, "csv", wanted.is_of_quarantine)


class Export(Download):
    """An export file, generated as it is read. Nothing is queried until `chunks` or `body` is iterated.

    `read` yields the submissions, oldest first, and adds the ids of unreadable ones to the set that it is given.
    """

    def __init__(
        self, context: Context, read: Callable[[set[str]], AsyncIterator[Submission]], kind: Format, quarantined: bool
    ) -> None:
        self.content_type = CONTENT_TYPES[kind]
        self.damaged: set[str] = set()  # the ids of the submissions that could not be read
        self._submissions = partial(read, self.damaged)
        self._kind = kind
        self._audit = on_submissions(context, origin="from quarantine" if quarantined else "")

    @property
    def written(self) -> int:
        return self._audit.total

    async def body(self) -> AsyncIterator[bytes]:
        async for chunk in self.chunks():
            yield chunk
        if self.damaged:  # the HTTP status has been sent, so only a broken transfer can show that some are missing
            raise ForebayError(f"an export left out {len(self.damaged):,} that cannot be read")

    async def chunks(self) -> AsyncIterator[bytes]:
        """Yield the file in chunks. Each chunk is audited first, so that an interrupted export is recorded too."""
        chunk, ids = bytearray(), []
        async for submission_id, line in self._as_csv() if self._kind == "csv" else self._as_json_lines():
            chunk += line
            if submission_id:
                ids.append(submission_id)
            if ids and len(chunk) >= _CHUNK_SIZE:
                await self._audit.record(ids)
                yield bytes(chunk)
                chunk, ids = bytearray(), []
        await self._audit.record(ids)
        yield bytes(chunk)

    async def _as_json_lines(self) -> AsyncIterator[tuple[str | None, bytes]]:
        async for each in self._submissions():
            line = {name: getattr(each, name) for name in ABOUT} | {"data": orjson.Fragment(each.data_json)}
            line |= {"source": each.source} if each.source else {}
            yield each.id, orjson.dumps(line, option=orjson.OPT_APPEND_NEWLINE)

    async def _as_csv(self) -> AsyncIterator[tuple[str | None, bytes]]:
        """Yield (submission id, CSV line) pairs, starting with the header, whose id is None.

        The submissions are read twice, because the header needs every field's name.
        """
        fields: dict[str, None] = {}
        last_id = ""
        async for each in self._submissions():
            fields |= dict.fromkeys(each.data)
            last_id = each.id

        headings = [*ABOUT, *(escape_formula(f"data.{name}" if _RENAMED.fullmatch(name) else name) for name in fields)]
        yield None, csv_start(headings)
        async for each in self._submissions():
            if each.id > last_id:
                break
            if not each.data.keys() <= fields.keys():
                continue  # it was stored or released after the first pass, so it counts as newer than the export
            cells = (escape_formula(as_text(each.data.get(name))) for name in fields)
            yield each.id, csv_line([each.id, each.form, each.received_at.astimezone(zone()).isoformat(), *cells])


def exported_field(heading: str, cell: str) -> tuple[str, str]:
    """Undoes a CSV export's escaping, and returns the field's original name and text."""
    name, text = (each.removeprefix("'") if _FORMULA.match(each) else each for each in (heading, cell))
    return name.removeprefix("data.") if _RENAMED.fullmatch(name) else name, text


def csv_start(headings: Iterable[str]) -> bytes:
    """A CSV file's first line. Without a byte-order mark, Excel reads UTF-8 as its local encoding."""
    return codecs.BOM_UTF8 + csv_line(headings)


def csv_line(cells: Iterable[str]) -> bytes:
    """Format one CSV line.

    Every cell is quoted, so that a spreadsheet that splits at semicolons cannot start a formula in mid-cell.
    """
    line = io.StringIO(newline="")
    csv.writer(line, quoting=csv.QUOTE_ALL).writerow(cells)
    return line.getvalue().encode()


def escape_formula(cell: str) -> str:
    """Prefixes an apostrophe to a cell that a spreadsheet would run as a formula."""
    return f"'{cell}" if _FORMULA.match(cell) and not _NEGATIVE_NUMBER.fullmatch(cell) else cell
