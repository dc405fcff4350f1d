"""A submission's stored form: a line of JSON about it, then its fields, encrypted together."""

from typing import Any

import orjson
from asyncpg import Record

from forebay.ledger import Ledger
from forebay.ledger.db.encryption import Keys
from forebay.model.addresses import address_in
from forebay.model.submissions import Entry, Submission

# What `open_submission` needs from the table `submission`, named `s`.
SUBMISSION_COLUMNS = "s.id::text as submission_id, s.form, s.received_at, s.payload"


def seal_entry(keys: Keys, submission_id: str, entry: Entry) -> bytes:
    return _seal(keys, submission_id, entry, has_uploads=bool(entry.uploads))


def seal_submission(keys: Keys, submission: Submission) -> bytes:
    return _seal(keys, submission.id, submission, has_uploads=submission.has_uploads)


def open_submission(ledger: Ledger, row: Record) -> Submission:
    first_line, _, data_json = ledger.keys.unseal(row["payload"], row["submission_id"]).partition(b"\n")
    about = orjson.loads(first_line)
    return Submission(
        row["submission_id"],
        ledger.names.forms.configured(row["form"]),
        row["received_at"],
        address_in(about["email"]) or about["email"],  # the previous release kept what was pasted with an address
        data_json,
        has_uploads="uploads" in about,
        phone=about.get("phone"),
        overwrites=about.get("overwrites", True),
        source=about.get("source"),
        trap=about.get("trap"),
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
    return keys.seal(orjson.dumps(about) + b"\n" + each.data_json, submission_id)
