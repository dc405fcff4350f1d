"""Encryption and keyed hashes. Both use data keys, which are stored encrypted with the configured `secret_key`."""

import hashlib
import os
from collections.abc import Sequence

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.kdf.hkdf import HKDF
from pydantic import SecretStr

from forebay.ledger.db.database import Connection
from forebay.model.addresses import spellings
from forebay.model.errors import ConfigError, LedgerFault

_FORMAT = b"\x01"  # the first byte of a sealed value; a 12-byte nonce and the AES-256-GCM ciphertext follow


class Keys:
    def __init__(self, material: bytes) -> None:
        self._cipher = AESGCM(material[:32])
        self._hasher = hashlib.blake2b(key=material[32:], digest_size=20)

    def seal(self, plain: bytes, owner: str) -> bytes:
        """Encrypt a value. `owner` is the associated data, so a value copied to another row fails to decrypt."""
        nonce = os.urandom(12)
        return _FORMAT + nonce + self._cipher.encrypt(nonce, plain, owner.encode())

    def unseal(self, sealed: bytes, owner: str) -> bytes:
        try:
            return self._cipher.decrypt(sealed[1:13], sealed[13:], owner.encode())
        except (InvalidTag, ValueError):
            raise LedgerFault(f"the stored data of {owner} is damaged") from None

    def hash(self, purpose: str, value: bytes) -> bytes:
        hasher = self._hasher.copy()
        hasher.update(purpose.encode() + b"\0" + value)
        return hasher.digest()

    def fingerprint(self, content: bytes | None) -> bytes | None:
        return content and self.hash("click", content)

    def submission(self, submission_id: str) -> bytes:
        """Return the hash that stands in for a person's hash when a submission identifies nobody."""
        return self.hash("submission", submission_id.encode())

    def person(self, identity: str) -> bytes:
        """Hash a phone number or an e-mail address. All spellings of one e-mail address have the same hash.

        An international domain is hashed in Unicode, as people type it, so that most hashes in old opt-outs equal it.
        """
        return self.hash("person", spellings(identity)[:2][-1].encode())

    def person_hashes(self, identity: str) -> list[bytes]:
        """Return a hash for each spelling of an e-mail address or phone number.

        The first release hashed opt-outs as they were typed, and a stored hash cannot be converted.
        """
        return [self.hash("person", each.encode()) for each in spellings(identity)]

    def all_person_hashes(self, identity: str) -> list[bytes]:
        """Like `person_hashes`, plus hashes of `address.` and `mailto:address`.

        The first release stored those spellings in opt-outs without cleaning them.
        """
        typed = (form.format(each) for each in spellings(identity) for form in ("{}", "{}.", "mailto:{}"))
        return [self.hash("person", each.encode()) for each in typed]

    def index(self, own: str | None, identities: Sequence[str]) -> tuple[bytes | None, set[bytes]]:
        """Return the hash of a submission's sender, and the hashes of its other e-mail addresses and phone numbers."""
        person = self.person(own) if own else None
        return person, {other for each in identities if each != own and (other := self.person(each)) != person}


async def unlock(connection: Connection, secrets: Sequence[SecretStr], *, enrol: bool) -> Keys:
    """Decrypt the data keys with any of `secrets`.

    With `enrol`, create the data keys if there are none, and store a copy encrypted with each secret. A new secret then
    works without any payload being rewritten.
    """
    wrappers = {wrapper.hash("fingerprint", b""): wrapper for wrapper in map(_wrapper, secrets)}
    stored = dict(map(tuple, await connection.fetch("select fingerprint, wrapped from wrapped_key")))
    if known := stored.keys() & wrappers.keys():
        fingerprint = known.pop()
        material = wrappers[fingerprint].unseal(stored[fingerprint], "the data keys")
    elif enrol and not stored:
        material = os.urandom(64)
    else:
        raise ConfigError("security.secret_key is not the key that this database's data was stored with")
    if enrol:
        for fingerprint in wrappers.keys() - stored.keys():
            wrapped = wrappers[fingerprint].seal(material, "the data keys")
            await connection.execute("insert into wrapped_key values ($1, $2)", fingerprint, wrapped)
    return Keys(material)


async def retire_others(connection: Connection, secrets: Sequence[SecretStr]) -> int:
    """Delete the copies of the data keys that are encrypted with secrets not in `secrets`. Returns how many."""
    await connection.execute("lock table wrapped_key")
    await unlock(connection, secrets, enrol=True)
    kept = [_wrapper(secret).hash("fingerprint", b"") for secret in secrets]
    return len(await connection.fetch("delete from wrapped_key where fingerprint <> all ($1) returning 1", kept))


def _wrapper(secret: SecretStr) -> Keys:
    derive = HKDF(SHA256(), length=64, salt=None, info=b"forebay secret_key").derive
    return Keys(derive(secret.get_secret_value().encode()))
