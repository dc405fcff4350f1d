"""A Slack incoming webhook."""

import math
import re
from dataclasses import dataclass
from typing import Unpack

from forebay.rehearsal.meter import Quota
from forebay.rehearsal.simulator import Call, Reply, Simulator
from forebay.rehearsal.vendors.base import Json, Options

DEFAULT_QUOTAS = ((5, 5),)  # Slack allows one message a second, plus short bursts of an undocumented size.
MAX_TEXT = 40_000


@dataclass(slots=True)
class Quirks:
    throttle_body: str = "rate_limited"
    # If set, the (status, body) of a disabled webhook, such as (410, "channel_is_archived").
    dead_hook: tuple[int, str] | None = None


class SlackApi(Simulator):
    """Simulates a Slack webhook. Like Slack, it returns no message id and offers no way to look up a message."""

    def __init__(self, **options: Unpack[Options]) -> None:
        options.setdefault("quotas", DEFAULT_QUOTAS)
        super().__init__(**options)
        self.hook_path = "/services/T0000/B0000/simulated"
        self.quirks = Quirks()
        self.messages: list[Json] = []

    @property
    def webhook_url(self) -> str:
        return self.url + self.hook_path

    @property
    def mentions_and_links(self) -> list[str]:
        """Every `<…>` that Slack would have turned into a mention or a link."""
        return [sequence for message in self.messages for sequence in re.findall(r"<[^<>]+>", message["text"])]

    def records_for(self, email: str) -> list[Json]:
        """Return the messages whose text contains this e-mail address."""
        whole_address = re.compile(rf"(?<![\w.+-]){re.escape(email)}(?!\.?[\w-])", re.IGNORECASE)
        return [message for message in self.messages if whole_address.search(message["text"])]

    def throttled(self, call: Call, quota: Quota, wait: float) -> Reply:
        return _plain(429, self.quirks.throttle_body, {"Retry-After": str(math.ceil(wait))})

    def handle(self, call: Call) -> Reply:
        if call.route != self.hook_path:
            return _plain(404, "no_service")
        if self.quirks.dead_hook:
            return _plain(*self.quirks.dead_hook)
        try:
            message = call.json()
            text = message.get("text", "")
        except (AttributeError, ValueError):
            return _plain(400, "invalid_payload")
        if call.method != "POST" or not isinstance(text, str):
            return _plain(400, "invalid_payload")
        if not text:
            return _plain(400, "no_text")
        self.messages.append(message | {"text": text[:MAX_TEXT]})
        return _plain(200, "ok")


def _plain(status: int, text: str, headers: dict[str, str] | None = None) -> Reply:
    return Reply(status, {"Content-Type": "text/html", **(headers or {})}, text.encode())
