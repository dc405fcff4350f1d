"""What the vendors' simulators share: routing, error replies, the token endpoint and an interface for tests.

Each simulator implements only the calls that its connector makes.
"""

import re
import ssl
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property
from typing import Any, ClassVar, TypedDict, Unpack
from urllib.parse import unquote

from forebay.rehearsal.meter import Quota
from forebay.rehearsal.oauth import OAuthServer
from forebay.rehearsal.simulator import Call, Reply, Simulator, json_reply

DAY_S = 86_400
EMAIL = re.compile(r"[\w.!#$%&'*+/=?^`{|}~-]+@[\w-]+(\.[\w-]+)+")

Json = dict[str, Any]
# (HTTP method, path pattern, handler). Each `{}` in the pattern matches one path segment, which is URL-decoded and
# passed to the handler.
Route = tuple[str, str, Callable[..., Reply]]


class Options(TypedDict, total=False):
    quotas: Sequence[Quota]
    latency: float
    port: int
    tls: ssl.SSLContext | None


class Refusal(Exception):
    """Raised by a handler to end a call early with the given reply."""

    def __init__(self, reply: Reply) -> None:
        super().__init__(reply.status, reply.body.decode())
        self.reply = reply


class CrmView(ABC):
    """Lets a test read and change a CRM's records, as the CRM's own users would. E-mail addresses are case-insensitive.

    Fields have the names that a destination's mapping uses.
    """

    @abstractmethod
    def records_for(self, email: str) -> list[Json]:
        """Return a flattened copy of each record that has this e-mail address, oldest first."""

    @abstractmethod
    def plant(self, email: str, fields: Json | None = None) -> str:
        """Add a record and return its id.

        If a record already has this e-mail address, a duplicate is created where the vendor allows duplicates.
        """

    @abstractmethod
    def edit(self, email: str, fields: Json) -> None:
        """Set fields on the records that have this e-mail address, and update those records' modification times."""

    @abstractmethod
    def remove(self, email: str) -> None: ...

    @abstractmethod
    def add_field(self, name: str) -> None:
        """Define a text field, unless a field with this name already exists."""

    @abstractmethod
    def opt_out(self, email: str) -> None: ...

    @abstractmethod
    def opted_out(self, email: str) -> bool: ...


class VendorApi(Simulator):
    default_quotas: ClassVar[Sequence[Quota]] = ()
    base_path: ClassVar[str] = ""
    token_path: ClassVar[str] = ""  # a regular expression for the path of the OAuth token endpoint
    needs_json_content_type: ClassVar[bool] = True

    def __init__(self, **options: Unpack[Options]) -> None:
        options.setdefault("quotas", self.default_quotas)
        super().__init__(**options)
        self.oauth = OAuthServer()

    @property
    def base_url(self) -> str:
        return self.url + self.base_path

    @abstractmethod
    def routes(self) -> Iterable[Route]: ...

    @abstractmethod
    def is_authorized(self, call: Call) -> bool: ...

    @abstractmethod
    def error(self, status: int, message: str) -> Reply:
        """Build an error reply in the vendor's general format, which any of its endpoints can return."""

    def usage_headers(self, call: Call) -> Mapping[str, str]:
        return {}

    def grant(self, call: Call) -> Reply:
        return self.oauth.grant(call)

    def admit(self, call: Call) -> Reply | None:
        return None if self._asks_for_token(call) else super().admit(call)

    def handle(self, call: Call) -> Reply:
        if self._asks_for_token(call):
            return self.grant(call)
        if not self.is_authorized(call):
            return self.error(401, "The credentials are missing, wrong or expired.")
        try:
            reply = self._dispatch(call)
        except Refusal as refusal:
            reply = refusal.reply
        except (AttributeError, LookupError, TypeError, ValueError) as fault:
            # Handlers parse a request without validating it, before they write anything, so a parsing error means a bad
            # request.
            reply = self.error(400, f"The request is malformed: {fault!r}")
        return replace(reply, headers={**self.usage_headers(call), **reply.headers})

    @cached_property
    def _routes(self) -> list[tuple[str, re.Pattern[str], Callable[..., Reply]]]:
        return [
            (method, re.compile(self.base_path + path.replace("{}", "([^/]+)")), handler)
            for method, path, handler in self.routes()
        ]

    def _asks_for_token(self, call: Call) -> bool:
        return call.method == "POST" and re.fullmatch(self.token_path, call.route) is not None

    def _dispatch(self, call: Call) -> Reply:
        is_json = "application/json" in call.headers.get("Content-Type", "")
        if call.body and self.needs_json_content_type and not is_json:
            return self.error(415, "The body must be JSON.")
        path_is_known = False
        for method, pattern, handler in self._routes:
            if match := pattern.fullmatch(call.route):
                if method == call.method:
                    return handler(call, *map(unquote, match.groups()))
                path_is_known = True
        return self.error(405, "Method not allowed.") if path_is_known else self.error(404, "No such path.")


def ok(payload: object) -> Reply:
    return json_reply(200, payload)


def has_bearer(call: Call, token: str) -> bool:
    return call.headers.get("Authorization") == f"Bearer {token}"


def now() -> datetime:
    return datetime.now(UTC)


def parse_time(text: str) -> datetime:
    moment = datetime.fromisoformat(text)
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def is_number(value: object) -> bool:
    return re.fullmatch(r"-?\d+(\.\d+)?", str(value)) is not None


def is_time(value: object) -> bool:
    try:
        parse_time(str(value))
    except ValueError:
        return False
    return True


def age(timestamp: str) -> float:
    return (now() - parse_time(timestamp)).total_seconds()
