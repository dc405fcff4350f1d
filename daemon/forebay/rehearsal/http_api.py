"""A simulated generic HTTP API. It does not deduplicate, so tests can detect a delivery that was sent twice."""

import ssl
from collections import Counter
from collections.abc import Sequence
from urllib.parse import unquote

from forebay.rehearsal.meter import Quota
from forebay.rehearsal.oauth import OAuthServer
from forebay.rehearsal.simulator import Call, Reply, Simulator, json_reply

TOKEN_PATH = "/oauth/token"


class HttpApi(Simulator):
    """Counts every call except GET and HEAD as a write.

    `GET <any path>/<delivery key>` reports whether a write with that delivery key was made.
    """

    def __init__(
        self,
        *,
        quotas: Sequence[Quota] = (),
        latency: float = 0,
        port: int = 0,
        tls: ssl.SSLContext | None = None,
        authorization: str | None = None,
        oauth: OAuthServer | None = None,
    ) -> None:
        super().__init__(quotas=quotas, latency=latency, port=port, tls=tls)
        self.authorization = authorization  # the exact value that the Authorization header must have
        self.oauth = oauth
        self.writes: Counter[str] = Counter()  # `webhook-id` header -> number of writes
        self.records: set[str] = set()  # the URL-decoded paths of the records that a DELETE can remove
        self._has_deleted = False
        self._last_id = 0

    @property
    def token_url(self) -> str:
        return self.url + TOKEN_PATH

    @property
    def doubled(self) -> list[str]:
        return [key for key, count in self.writes.items() if count > 1]

    def admit(self, call: Call) -> Reply | None:
        return None if self._asks_for_token(call) else super().admit(call)

    def handle(self, call: Call) -> Reply:
        if self.oauth and self._asks_for_token(call):
            return self.oauth.grant(call)
        if not self._is_authorized(call):
            return json_reply(401, {"error": "unauthorized"})
        if call.method in ("GET", "HEAD"):
            return json_reply(200, {}) if self._exists(call) else _not_found()
        # Once a test has used `records`, keep answering 404 for unknown paths, even after the last record is deleted.
        if call.method == "DELETE" and (self.records or self._has_deleted):
            if (path := unquote(call.route)) not in self.records:
                return _not_found()
            self.records.remove(path)
            self._has_deleted = True
        self.writes[call.headers.get("webhook-id", "")] += 1
        self._last_id += 1
        return json_reply(200, {"id": f"rec_{self._last_id}"})

    def _asks_for_token(self, call: Call) -> bool:
        return self.oauth is not None and call.method == "POST" and call.route == TOKEN_PATH

    def _is_authorized(self, call: Call) -> bool:
        if self.oauth is not None:
            return self.oauth.accepts(call)
        return self.authorization is None or call.headers.get("Authorization") == self.authorization

    def _exists(self, call: Call) -> bool:
        path = unquote(call.route)
        return path == "/health" or path in self.records or call.segments[-1] in self.writes


def _not_found() -> Reply:
    return json_reply(404, {"error": "not found"})
