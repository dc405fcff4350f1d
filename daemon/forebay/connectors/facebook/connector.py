"""Fetches Facebook leads. Each delivery holds a lead's id, and its result is the fetched lead."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from yarl import URL

from forebay.connectors.attempt import Attempt, Vault
from forebay.connectors.base import Connector, Delivery
from forebay.connectors.facebook.settings import FacebookDestination, FacebookIntegration
from forebay.connectors.net.auth import Client
from forebay.connectors.net.statuses import Reply, refusal
from forebay.connectors.net.transport import Request, Transport
from forebay.model.answers import as_text
from forebay.model.outcomes import Done, Failed, Forbidden, NotDone, Rejected, Throttled, Unauthorized, Unclear

# Facebook omits from its reply any field that the token may not read, such as the campaign's name.
_LEAD_FIELDS = (
    "id,created_time,form_id,field_data,custom_disclaimer_responses,"
    "ad_id,ad_name,adset_id,adset_name,campaign_id,campaign_name,platform,is_organic"
)
# The Graph API answers nearly every refusal with 400 or 403, so only the error code identifies the problem.
_BAD_TOKEN = (102, 190)
_RATE_LIMITED = (4, 17, 32, 341, 613, *range(80000, 80015))
_TEMPORARY = (1, 2)
_THROTTLED_S = 60


class FacebookConnector(Connector[FacebookDestination]):
    def __init__(
        self, config: FacebookIntegration, destinations: Mapping[str, FacebookDestination], vault: Vault
    ) -> None:
        self._root = URL(config.base_url)
        self._transport = Transport(config.timeout, config.ca_file)
        self._client = Client(self._transport, f"Bearer {config.access_token.get_secret_value()}")
        # A cache by form id; it never expires, since published forms cannot change.
        self._forms: dict[str, dict[str, Any]] = {}

    async def send(self, delivery: Delivery[FacebookDestination]) -> Done:
        lead = await self._read(_lead_id(delivery), _LEAD_FIELDS, delivery.attempt)
        if not isinstance(lead.get("field_data"), list):
            raise Forbidden("the reply has no answers; the token needs leads_retrieval")
        if (form_id := str(lead.get("form_id"))) not in self._forms:
            try:
                self._forms[form_id] = await self._read_form(form_id, delivery.attempt)
            except Forbidden as forbidden:
                return Done(result=lead, left_out={"form_name": forbidden.cause})
        return Done(result=lead | {"form": self._forms[form_id]})

    async def preview(self, delivery: Delivery[FacebookDestination]) -> dict[str, Any]:
        return {"lead": _lead_id(delivery)}

    async def probe(self, attempt: Attempt) -> Done:
        await self._read("me", "id", attempt)
        return Done()

    async def sign_in(self, attempt: Attempt) -> Done:
        """Check the access token, the Page's subscription to leads, and the permission to read leads.

        `probe` alone is not enough, because any valid token passes it. A system user's token belongs to no single Page
        and cannot list subscriptions or forms, so those two checks are skipped for such a token.
        """
        await self.probe(attempt)
        apps = await self._list("me/subscribed_apps", "subscribed_fields", attempt)
        if apps is not None and not any("leadgen" in app.get("subscribed_fields", ()) for app in apps):
            raise Forbidden("no app is subscribed to the Page's leadgen field, so Facebook will send no leads")
        forms = await self._list("me/leadgen_forms", "id", attempt)
        if forms and await self._list(f"{forms[0].get('id')}/leads", "id", attempt) is None:
            raise Forbidden("access_token may not read leads; check leads_retrieval and Leads Access Manager")
        return Done()

    async def handshake(self) -> str | None:
        return await self._transport.handshake(self._root)

    async def aclose(self) -> None:
        await self._client.close()

    async def _read_form(self, form_id: str, attempt: Attempt) -> dict[str, Any]:
        """Fetch a form's name and questions, plus the keys of its required consent checkboxes as `required_boxes`."""
        form = await self._read(form_id, "name,questions", attempt)
        # This is a separate call, because Facebook refuses `legal_content` for some forms.
        with suppress(Forbidden):
            match await self._read(form_id, "legal_content{custom_disclaimer}", attempt):
                case {"legal_content": {"custom_disclaimer": {"checkboxes": list(boxes) | {"data": list(boxes)}}}}:
                    form["required_boxes"] = [box["key"] for box in boxes if box.get("is_required") and "key" in box]
        return form

    async def _list(self, edge: str, fields: str, attempt: Attempt) -> list[dict[str, Any]] | None:
        """The first page of a list, or None if the token may not read the list."""
        try:
            return list((await self._read(edge, fields, attempt, expected="data"))["data"])
        except Forbidden:
            return None

    async def _read(self, node: str, fields: str, attempt: Attempt, expected: str = "id") -> dict[str, Any]:
        request = Request("GET", (self._root / node).with_query(fields=fields), harmless=True)
        reply = await self._client.call(request, attempt)
        if not reply.ok:
            raise _refusal(reply)
        if not (isinstance(content := reply.json(), dict) and expected in content):
            raise Failed("the reply is not the Graph API's", reply.status)
        return content


def _lead_id(delivery: Delivery[FacebookDestination]) -> str:
    if not re.fullmatch(r"[0-9]+", lead_id := as_text(delivery.submission.data.get("leadgen_id"))):
        raise Rejected("leadgen_id is not the id of a lead")
    return lead_id


def _refusal(reply: Reply) -> NotDone:
    """Convert a Graph API error reply to an outcome.

    The outcome is never `Rejected` (a permanent failure), because Facebook uses the same error code for a deleted lead
    and for a missing permission.
    """
    match reply.json():
        case {"error": {"code": int(code)} as error}:
            cause = f"HTTP {reply.status}: error {code}"
            if code in _BAD_TOKEN:
                return Unauthorized(f"{cause}: access_token has expired or is not valid", reply.status)
            if code in _RATE_LIMITED:
                return Throttled(cause, reply.status, _regained_in_s(reply) or _THROTTLED_S)
            if code in _TEMPORARY or error.get("is_transient") or reply.status >= 500:
                return Failed(cause, reply.status)
            return Forbidden(f"{cause}: access_token may not read the object, or it was deleted", reply.status)
    outcome = refusal(reply)
    return outcome.as_failed() if isinstance(outcome, Rejected | Unclear) else outcome


def _regained_in_s(reply: Reply) -> float:
    usage = reply.headers.get("X-Business-Use-Case-Usage", "")
    return 60 * max(map(int, re.findall(r'"estimated_time_to_regain_access": ?([0-9]{1,3})', usage)), default=0)
