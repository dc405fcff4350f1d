"""What is kept of a call that failed, for an operator to read."""

from collections.abc import Collection, Iterator
from itertools import islice
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from pydantic import BaseModel, SecretStr

from forebay.connectors.net.statuses import Reply

if TYPE_CHECKING:
    from forebay.connectors.net.transport import Request

_LONGEST_TEXT = 16 << 10
_HIDDEN = "***"
_SHORTEST_SECRET = 6  # hiding a shorter one would hide ordinary words


def describe(request: "Request", reply: Reply) -> dict[str, Any]:
    """Of the request's headers only the names are kept, since any of them may be a credential."""
    sent = {
        "method": request.method,
        "path": request.url.raw_path_qs if request.shown_path is None else request.shown_path,
        "headers": sorted(request.headers),
        "body": _text(request.body or b""),
    }
    headers = {
        str(name): value[:200] for name, value in islice(reply.headers.items(), 50) if name.lower() != "set-cookie"
    }
    received = {"status": reply.status, "headers": headers, "body": _text(reply.body)} if reply.status else None
    # An API may quote the token that it refused.
    token = request.headers.get("authorization", "").rpartition(" ")[2]
    exchange: dict[str, Any] = without([token], {"request": sent, "reply": received})
    return exchange


def without(secrets: Collection[str], value: Any) -> Any:
    match value:
        case dict():
            return {name: without(secrets, each) for name, each in value.items()}
        case str():
            for secret in secrets:
                if len(secret) >= _SHORTEST_SECRET:
                    value = value.replace(secret, _HIDDEN).replace(quote(secret, safe=""), _HIDDEN)
    return value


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
