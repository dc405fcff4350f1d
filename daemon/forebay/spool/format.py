"""How a spooled post or opt-out is encrypted and written into broker messages."""

import dataclasses
import hashlib
import json
import struct
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple, Self
from uuid import UUID, uuid4

from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from pydantic import ConfigDict, SecretStr, TypeAdapter
from pydantic_core import to_json, to_jsonable_python

from forebay.ledger import Ledger
from forebay.ledger.db.encryption import Keys
from forebay.model.contacts import SpooledOptOut
from forebay.model.errors import LedgerFault
from forebay.model.submissions import Entry, Post

_KEY_LABEL = "a spool key"

_ENROL = "insert into spool_key select * from unnest($1::text[], $2::bytea[]) order by 1 on conflict do nothing"


class SpoolKeys:
    """The encryption keys for spooled posts, derived from `secret_key`.

    They are also stored in the database, so every instance can open every post during and after a rotation.
    """

    def __init__(self, secrets: Sequence[SecretStr]) -> None:
        self._own = {Keys(material).hash("id", b"").hex()[:16]: material for material in map(_derive, secrets)}
        self.ids = list(self._own)
        self.sealing = Keys(self._own[self.ids[0]])

    async def enrol(self, ledger: Ledger) -> None:
        await ledger.shared.fetch(_ENROL, self.ids, [ledger.keys.seal(each, _KEY_LABEL) for each in self._own.values()])

    @staticmethod
    async def enrolled(ledger: Ledger) -> list[Keys]:
        rows = await ledger.shared.fetch("select sealed from spool_key")
        return [Keys(ledger.keys.unseal(sealed, _KEY_LABEL)) for (sealed,) in rows]


def _derive(secret: SecretStr) -> bytes:
    return HKDF(SHA256(), length=64, salt=None, info=b"forebay spool").derive(secret.get_secret_value().encode())


PIECE_BYTES = 256 << 10

_POST_LABEL = "a spooled post"
_FORMAT = b"forebay spool 1\n"
_HEADER = struct.Struct(f"!{len(_FORMAT)}s16sii")
_SPAN = "$bytes"
_OPT_OUT = b"opt-out"  # the first line of an opt-out's plain text


class Piece(NamedTuple):
    id: str  # shared by all pieces of one spooled post
    position: int
    pieces: int
    content: bytes

    def to_message(self) -> bytes:
        return _HEADER.pack(_FORMAT, UUID(self.id).bytes, self.position, self.pieces) + self.content

    @classmethod
    def from_message(cls, body: bytes) -> Self:
        """Parse a broker message.

        An unknown format becomes a post that cannot be decrypted, so it is kept and reported.
        """
        if body.startswith(_FORMAT) and len(body) >= _HEADER.size:
            _, sealing_id, position, pieces = _HEADER.unpack_from(body)
            if 0 <= position < pieces:
                return cls(str(UUID(bytes=sealing_id)), position, pieces, body[_HEADER.size :])
        return cls(str(UUID(bytes=hashlib.sha256(body).digest()[:16])), 0, 1, body)


def seal(keys: Keys, post: Post) -> list[Piece]:
    """Encrypt a post, and split it into pieces for the broker.

    The plain text is a line of JSON with the entry's fields, followed by the binary values that the JSON points to.
    """
    tail = bytearray()

    def encode(value: object) -> object:
        if not isinstance(value, bytes):
            return to_jsonable_python(value)
        tail.extend(value)
        return {_SPAN: [len(tail) - len(value), len(tail)]}

    # Default values are left out, so that during an upgrade an older instance can usually store the post at once.
    defaults = {field.name: field.default for field in dataclasses.fields(post.entry)}
    fields = {name: value for name, value in dataclasses.asdict(post.entry).items() if defaults[name] != value}
    head = json.dumps([post.id, fields], default=encode)
    return _pieces(keys, head.encode(), tail)


def seal_opt_out(keys: Keys, opt_out: SpooledOptOut) -> list[Piece]:
    return _pieces(keys, _OPT_OUT, to_json(opt_out))


def _pieces(keys: Keys, head: bytes, tail: bytes | bytearray) -> list[Piece]:
    sealed, sealing_id = keys.seal(b"".join([head, b"\n", tail]), _POST_LABEL), str(uuid4())
    starts = range(0, len(sealed), PIECE_BYTES)
    return [Piece(sealing_id, n, len(starts), sealed[at : at + PIECE_BYTES]) for n, at in enumerate(starts)]


def unseal(keys: Sequence[Keys], sealed: bytes) -> Post | SpooledOptOut:
    """Decrypt a message. Raises `LedgerFault` if no spool key fits, or if this release does not know a field."""
    head, _, tail = _opened(keys, sealed).partition(b"\n")

    def decode(value: dict[str, Any]) -> object:
        return tail[slice(*value[_SPAN])] if _SPAN in value else value

    try:
        if head == _OPT_OUT:
            return _opt_out_reader().validate_json(tail)
        return Post(*_reader().validate_python(json.loads(head, object_hook=decode)))
    except ValueError:
        raise LedgerFault("it was spooled by another version") from None


def _opened(keys: Sequence[Keys], sealed: bytes) -> bytes:
    for each in keys:
        with suppress(LedgerFault):
            return each.unseal(sealed, _POST_LABEL)
    raise LedgerFault("no secret_key that this deployment has had opens it")


@cache
def _reader() -> TypeAdapter[tuple[str, Entry]]:
    return TypeAdapter(tuple[str, Entry], config=ConfigDict(extra="forbid"))


@cache
def _opt_out_reader() -> TypeAdapter[SpooledOptOut]:
    return TypeAdapter(SpooledOptOut)
