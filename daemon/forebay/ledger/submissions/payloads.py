"""The encrypted form in which a submission and its uploaded files are stored."""

from collections.abc import Mapping
from typing import Any

import orjson
from asyncpg import Record

from forebay.ledger import Ledger
from forebay.ledger.db.encryption import Keys
from forebay.model.submissions import Entry, Submission, Upload

_OF_SUBMISSION = "select id::text, sealed from upload where submission_id = $1 order by position"

# A download link's lifetime starts when the last delivery ends, so even a late delivery carries a working link.
_WHILE_LINKED = """
    select sealed from upload u
    where id = $1 and (
        select coalesce(max(coalesce(finished_at, now())), now()) from delivery where submission_id = u.submission_id
    ) > now() - $2 * interval '1 second'
"""


def seal_upload(keys: Keys, upload: Upload) -> bytes:
    return keys.seal(orjson.dumps([upload.name, upload.content_type]) + b"\n" + upload.content, upload.id)


class Uploads:
    def __init__(self, ledger: Ledger) -> None:
        self._database = ledger.shared
        self._keys = ledger.keys

    async def of(self, submission_id: str) -> list[Upload]:
        return [self._open(*row) for row in await self._database.fetch(_OF_SUBMISSION, submission_id)]

    async def linked(self, upload_id: str, lifetime_s: float) -> Upload | None:
        """Read an upload for its download link.

        Returns None if the upload is deleted, or its submission's last delivery ended more than `lifetime_s` ago.
        """
        sealed = await self._database.value(_WHILE_LINKED, upload_id, lifetime_s)
        return None if sealed is None else self._open(upload_id, sealed)

    def _open(self, upload_id: str, sealed: bytes) -> Upload:
        about, _, content = self._keys.unseal(sealed, upload_id).partition(b"\n")
        name, content_type = orjson.loads(about)
        return Upload(upload_id, name, content_type, content)


# The columns that `open_submission` needs. The query must give the table `submission` the alias `s`.
SUBMISSION_COLUMNS = "s.id::text as submission_id, s.form, s.received_at, s.payload"


def delete_attached_data(submissions: str) -> str:
    """SQL `with` clauses that delete the uploads, index rows and earlier versions of the ids in `submissions`."""
    return ", ".join(
        f"deleted_{table} as (delete from {table} where submission_id = any (array(select id from {submissions})))"
        for table in ("upload", "identity", "revision")
    )


def seal_entry(keys: Keys, submission_id: str, entry: Entry) -> bytes:
    return _seal(keys, submission_id, entry, has_uploads=bool(entry.uploads))


def seal_submission(keys: Keys, submission: Submission) -> bytes:
    return _seal(keys, submission.id, submission, has_uploads=submission.has_uploads)


def open_submission(ledger: Ledger, row: Record | Mapping[str, Any]) -> Submission:
    first_line, _, data_json = ledger.keys.unseal(row["payload"], row["submission_id"]).partition(b"\n")
    about = orjson.loads(first_line)
    return Submission(
        row["submission_id"],
        ledger.names.forms.configured(row["form"]),
        row["received_at"],
        about["email"],
        data_json,
        has_uploads="uploads" in about,
        phone=about.get("phone"),
        overwrites=about.get("overwrites", True),
        source=about.get("source"),
        trap=about.get("trap"),
        undecided=tuple(about.get("undecided", ())),
    )


def _seal(keys: Keys, submission_id: str, each: Entry | Submission, *, has_uploads: bool) -> bytes:
    about: dict[str, Any] = {"email": each.email}
    if has_uploads:
        about["uploads"] = True
    if each.phone:
        about["phone"] = each.phone
    if not each.overwrites:
        about["overwrites"] = False
    if each.source:
        about["source"] = each.source
    if each.trap:
        about["trap"] = each.trap
    if each.undecided:
        about["undecided"] = each.undecided
    return keys.seal(orjson.dumps(about) + b"\n" + each.data_json, submission_id)
