"""The configuration, stores and helpers that request handlers share."""

import asyncio
import hmac
import time
from collections.abc import Iterable

from aiohttp import web

from forebay.config.forms import Form
from forebay.config.settings import Config
from forebay.contacts.consent import Consent
from forebay.intake.http.admission import Admission
from forebay.intake.http.refusal import Refusal, refuse, unavailable
from forebay.ledger import Ledger
from forebay.ledger.cluster.leases import Cluster
from forebay.spool.writer import Spool

_PEER_FORMS_FRESH_S = 1


class AppContext:
    def __init__(self, config: Config, ledger: Ledger, spool: Spool, earlier: "AppContext | None" = None) -> None:
        """On a reload, `earlier` is the old context. If the limits are unchanged, its open requests still count."""
        self.config = config
        self.ledger = ledger
        self.spool = spool
        self.submissions = spool.submissions
        self.consent = Consent(config, ledger)
        kept = earlier.admission if earlier and earlier.config.limits == config.limits else None
        self.admission: Admission = kept or Admission(config.limits)
        self._peer_forms: set[str] = set()
        self._peer_forms_at = -float("inf")
        self._asking_peers = asyncio.Lock()

    async def form(self, request: web.Request, *, public: bool) -> tuple[str, Form]:
        name = request.match_info["form"]
        form = self.config.forms.get(name)
        if form is None and await self._another_instance_has_form(name):
            # Another instance already has this form. Some senders never retry a 404, so answer 503 until this instance
            # has the form too.
            raise unavailable("This form is still being set up.")
        if form is None or (public and not form.public):
            raise refuse(404, "FORM_NOT_FOUND", "There is no such form.")
        return name, form

    def form_url(self, name: str, path: str) -> str:
        return f"{(self.config.server.public_url or '').rstrip('/')}/f/{name}/{path}"

    async def _another_instance_has_form(self, name: str) -> bool:
        async with self._asking_peers:
            if time.monotonic() - self._peer_forms_at > _PEER_FORMS_FRESH_S:
                self._peer_forms, self._peer_forms_at = await Cluster(self.ledger).forms(), time.monotonic()
        return name in self._peer_forms


def idempotency_key(request: web.Request) -> str | None:
    """The Idempotency-Key header, without the quotes that its draft standard requires and most clients omit."""
    key = request.headers.get("Idempotency-Key", "").strip()
    return (key[1:-1] if len(key) > 1 and key[0] == key[-1] == '"' else key).strip() or None


def is_one_of(offered: str, secrets: Iterable[str]) -> bool:
    """Compare in constant time, so that timing reveals nothing about the secrets."""
    return any(hmac.compare_digest(ascii(offered), ascii(each)) for each in secrets)


def key_conflict() -> Refusal:
    return refuse(422, "IDEMPOTENCY_CONFLICT", "This key or id was used before, with different data.")
