"""Files that came with submissions. They are stored in the same statement as their submission."""

import orjson

from forebay.ledger import Ledger
from forebay.ledger.db.encryption import Keys
from forebay.model.submissions import Upload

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
        """None if the upload is deleted, or its submission's last delivery ended more than `lifetime_s` ago."""
        sealed = await self._database.value(_WHILE_LINKED, upload_id, lifetime_s)
        return None if sealed is None else self._open(upload_id, sealed)

    def _open(self, upload_id: str, sealed: bytes) -> Upload:
        about, _, content = self._keys.unseal(sealed, upload_id).partition(b"\n")
        name, content_type = orjson.loads(about)
        return Upload(upload_id, name, content_type, content)
