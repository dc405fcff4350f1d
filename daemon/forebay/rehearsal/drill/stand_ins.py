"""The simulator that replaces each type of integration during a drill."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable
from typing import Any

from forebay.config.destinations import Destination
from forebay.config.integrations import Integration
from forebay.rehearsal.http_api import HttpApi
from forebay.rehearsal.loopback import LoopbackServer
from forebay.rehearsal.vendors.close import CloseApi
from forebay.rehearsal.vendors.hubspot import HubSpotApi
from forebay.rehearsal.vendors.mailchimp import MailchimpApi
from forebay.rehearsal.vendors.salesforce import SalesforceApi
from forebay.rehearsal.vendors.slack import SlackApi
from forebay.rehearsal.vendors.smtp import SmtpServer

_LATENCY_S = 0.05  # a delay, so that some calls are in flight when the drill kills an instance


class StandIn(ABC):
    """A simulator with the settings that point at it. Only the limits come from the user's configuration."""

    server: LoopbackServer[Any]

    @abstractmethod
    def integration(self) -> dict[str, Any]:
        """Return the integration settings that point at the simulator: its type, URL and credentials."""

    @abstractmethod
    def destination(self, name: str, original: Destination) -> dict[str, Any]:
        """Return the settings of a destination that sends a lead's `email` and `name` to the simulator.

        The settings include a `settle` (how long a write may take to become visible) that suits the simulator.
        """

    @abstractmethod
    def arrivals(self, destination: str) -> Counter[str]:
        """Count the destination's writes that the simulator carried out: e-mail address -> number of writes."""

    def call_times(self) -> list[float]:
        """The arrival times of the calls that count against a quota."""
        return [call.at for call in self.server.calls]


class _Http(StandIn):
    server: HttpApi

    def __init__(self, original: Integration) -> None:
        self.server = HttpApi(quotas=original.rate, latency=_LATENCY_S)
        self._probes = getattr(original, "probe_path", None) is not None
        self._honours_keys: set[str] = set()

    def integration(self) -> dict[str, Any]:
        return {"type": "http", "base_url": self.server.url} | ({"probe_path": "/health"} if self._probes else {})

    def destination(self, name: str, original: Destination) -> dict[str, Any]:
        if original.when_unclear == "resend":
            self._honours_keys.add(name)
        checked = {"verify_path": f"/{name}/{{{{ key }}}}"} if original.can_verify else {}
        return {"path": f"/{name}", "settle": "2s", **checked}

    def arrivals(self, destination: str) -> Counter[str]:
        writes = (call for call in self.server.calls if call.acted and call.route == f"/{destination}")
        addresses = [call.json()["data"]["email"] for call in writes]
        return Counter(set(addresses) if destination in self._honours_keys else addresses)


class _Close(StandIn):
    server: CloseApi

    def __init__(self, original: Integration) -> None:
        self.server = CloseApi(quotas=original.rate, latency=_LATENCY_S)

    def integration(self) -> dict[str, Any]:
        return {"type": "close", "base_url": self.server.base_url, "api_key": self.server.api_key}

    def destination(self, name: str, original: Destination) -> dict[str, Any]:
        return {"fields": {"contact.name": "{{ data.name }}"}, "note": name, "settle": "5s"}

    def arrivals(self, destination: str) -> Counter[str]:
        """Count arrivals by e-mail address. A second Close lead counts as a duplicate, and so does a second note."""
        account = self.server.account
        addresses = {key: contact["emails"][0]["email"] for key, contact in account.contacts.items()}
        notes = Counter(
            addresses[note["contact_id"]] for note in account.notes if note["note"].split()[0] == destination
        )
        return notes | Counter(address for address in addresses.values() if address in notes)


class _HubSpot(StandIn):
    server: HubSpotApi

    def __init__(self, original: Integration) -> None:
        self.server = HubSpotApi(quotas=original.rate, latency=_LATENCY_S)

    def integration(self) -> dict[str, Any]:
        return {"type": "hubspot", "base_url": self.server.base_url, "token": self.server.token}

    def destination(self, name: str, original: Destination) -> dict[str, Any]:
        self.server.add_field(_field_of(name))
        return {"fields": {_field_of(name): "{{ data.name }}"}}

    def arrivals(self, destination: str) -> Counter[str]:
        contacts = self.server.portal.contacts.values()
        return Counter(contact["email"] for contact in contacts if _field_of(destination) in contact)


class _Salesforce(StandIn):
    server: SalesforceApi

    def __init__(self, original: Integration) -> None:
        self.server = SalesforceApi(quotas=original.rate, latency=_LATENCY_S)

    def integration(self) -> dict[str, Any]:
        return {"type": "salesforce", "base_url": self.server.base_url, "token": self.server.token}

    def destination(self, name: str, original: Destination) -> dict[str, Any]:
        self.server.add_field(_field_of(name))
        return {"fields": {_field_of(name): "{{ data.name }}"}, "settle": "2s"}

    def arrivals(self, destination: str) -> Counter[str]:
        leads = self.server.org.records["Lead"].values()
        written = {lead["Email"] for lead in leads if _field_of(destination) in lead}
        return Counter(lead["Email"] for lead in leads if lead["Email"] in written)


class _Mailchimp(StandIn):
    server: MailchimpApi

    def __init__(self, original: Integration) -> None:
        self.server = MailchimpApi(quotas=original.rate, latency=_LATENCY_S)

    def integration(self) -> dict[str, Any]:
        return {"type": "mailchimp", "base_url": self.server.base_url, "api_key": self.server.api_key}

    def destination(self, name: str, original: Destination) -> dict[str, Any]:
        audience = self.server.add_audience(_field_of(name))
        return {"audience": audience.id, "consent_waived": True, "fields": {"FNAME": "{{ data.name }}"}}

    def arrivals(self, destination: str) -> Counter[str]:
        members = self.server.audiences[_field_of(destination)].members.values()
        return Counter(member["email_address"] for member in members)


class _Smtp(StandIn):
    server: SmtpServer

    def __init__(self, original: Integration) -> None:
        self.server = SmtpServer(quotas=original.rate, latency=_LATENCY_S)

    def integration(self) -> dict[str, Any]:
        return {"type": "smtp", "host": self.server.host, "port": self.server.port, "tls": "none"}

    def destination(self, name: str, original: Destination) -> dict[str, Any]:
        return {"from": f"{name}@drill.test", "to": "{{ email }}", "purpose": "transactional"}

    def arrivals(self, destination: str) -> Counter[str]:
        sent = (call for call in self.server.messages if call.sender == f"{destination}@drill.test")
        return Counter(call.recipients[0] for call in sent)

    def call_times(self) -> list[float]:
        return [call.at for call in self.server.calls if call.stage == "mail"]


class _Slack(StandIn):
    server: SlackApi

    def __init__(self, original: Integration) -> None:
        self.server = SlackApi(quotas=original.rate, latency=_LATENCY_S)

    def integration(self) -> dict[str, Any]:
        return {"type": "slack", "webhook_url": self.server.webhook_url}

    def destination(self, name: str, original: Destination) -> dict[str, Any]:
        return {"text": f"{name} {{{{ email }}}}"}

    def arrivals(self, destination: str) -> Counter[str]:
        posts = (message["text"].split() for message in self.server.messages)
        return Counter(address for name, address in posts if name == destination)


def _field_of(destination: str) -> str:
    """A field name that every vendor accepts, and that is unique to this destination."""
    return f"f{destination.encode().hex()}"


_STAND_INS: dict[str, Callable[[Integration], StandIn]] = {
    "http": _Http,
    "close": _Close,
    "hubspot": _HubSpot,
    "salesforce": _Salesforce,
    "mailchimp": _Mailchimp,
    "smtp": _Smtp,
    "slack": _Slack,
}


def stand_in_for(integration: Integration) -> StandIn:
    """Create the simulator for an integration.

    A type that has no simulator of its own gets the generic HTTP simulator, with the same limits.
    """
    return _STAND_INS.get(integration.type, _Http)(integration)
