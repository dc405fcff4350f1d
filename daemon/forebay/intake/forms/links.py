"""Signs the links to uploaded files.

Signing needs the data keys, which an instance that started without PostgreSQL does not have. So a link is
created with a blank signature, and signed when its submission is stored.
"""

from dataclasses import replace
from urllib.parse import quote

from forebay.ledger.db.encryption import Keys
from forebay.model.submissions import Entry, Upload

_BLANK = "0" * 40


def unsigned_path(upload: Upload) -> str:
    return f"files/{upload.id}/{_BLANK}/{quote(upload.name, safe='')}"


def signature(keys: Keys, form: str, upload_id: str) -> str:
    return keys.hash("download", ascii((form, upload_id)).encode()).hex()


def with_signed_links(keys: Keys, entry: Entry) -> Entry:
    data_json = entry.data_json
    for each in entry.uploads:
        blank, signed = (f"files/{each.id}/{text}/" for text in (_BLANK, signature(keys, entry.form, each.id)))
        data_json = data_json.replace(blank.encode(), signed.encode())
    return replace(entry, data_json=data_json)
