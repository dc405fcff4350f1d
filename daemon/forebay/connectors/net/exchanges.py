"""The request and reply of a failed call, with secrets removed, which are stored for operators to read."""

from collections.abc import Collection, Iterator, Mapping
from functools import lru_cache
from itertools import islice
from typing import Any
from urllib.parse import quote

import orjson
from pydantic import BaseModel, SecretStr

from forebay.connectors.net.statuses import Reply
from forebay.templates import escaping

_LONGEST_TEXT = 16 << 10
_HIDDEN = "***"
_SHORTEST_SECRET = 6  # shorter secrets are not redacted, because they would match ordinary words


def describe(method: str, path: str, headers: Mapping[str, str], body: bytes | None, reply: Reply) -> dict[str, Any]:
    """Describe a request and its reply as JSON data, for storing with a failure.

    Only the names of the request's headers are kept, since any of their values may be a credential.
    """
    sent = {"method": method, "path": path, "headers": sorted(headers), "body": _text(body or b"")}
    shown = {
        str(name): value[:200] for name, value in islice(reply.headers.items(), 50) if name.lower() != "set-cookie"
    }
    received = {"status": reply.status, "headers": shown, "body": _text(reply.body)} if reply.status else None
    # Redact the access token, because an API's reply may quote the token that it refused.
    token = headers.get("authorization", "").rpartition(" ")[2]
    exchange: dict[str, Any] = without([token], {"request": sent, "reply": received})
    return exchange


def without(secrets: Collection[str], value: Any) -> Any:
    match value:
        case dict():
            return {name: without(secrets, each) for name, each in value.items()}
        case list():
            return [without(secrets, each) for each in value]
        case str():
            for secret in secrets:
                if len(secret) >= _SHORTEST_SECRET:
                    for written in _spellings(secret):
                        value = value.replace(written, _HIDDEN)
    return value


@lru_cache(maxsize=256)
def _spellings(secret: str) -> tuple[str, ...]:
    """A secret, and each way in which it may have been escaped for a URL or for JSON."""
    escaped = quote(secret, safe=""), escaping.URL_PATH.literal(secret), orjson.dumps(secret).decode()[1:-1]
    return tuple(dict.fromkeys([secret, *escaped]))


def secrets_in(setting: object) -> Iterator[str]:
    match setting:
        case SecretStr():
            yield setting.get_secret_value()
        case BaseModel():
            yield from secrets_in(dict(setting))
        case dict() | tuple():
            for each in setting.values() if isinstance(setting, dict) else setting:
                yield from secrets_in(each)


def _text(body: bytes) -> str:
    return body[:_LONGEST_TEXT].decode(errors="replace")
