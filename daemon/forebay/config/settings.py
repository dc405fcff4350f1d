"""The whole configuration."""

import hashlib
from functools import cached_property
from ipaddress import ip_network
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    IPvAnyNetwork,
    SecretStr,
    ValidationInfo,
    field_validator,
    model_validator,
)

from forebay import __version__
from forebay.config.access import Security, User, UserName, check_users
from forebay.config.destinations import Destination
from forebay.config.fields_read import names_used
from forebay.config.forms import Form, Texts
from forebay.config.integrations import Integration
from forebay.config.jobs import Source
from forebay.config.limits import Limits
from forebay.config.operations import Alerts, Retention, SecretUrl
from forebay.config.outboxes import Outbox
from forebay.config.previous_names import GROUPS, check_previous_names
from forebay.config.routing import check_routes
from forebay.config.schedules import Schedule
from forebay.config.section import (
    CaFile,
    DatabaseUrl,
    Name,
    OneOrMore,
    Section,
    WebUrl,
    parse_url,
    require_known,
    suggest,
)
from forebay.config.units import Address, AddressSetting, Rate, RateSetting


def _broker_url(url: SecretStr) -> SecretStr:
    parse_url(url.get_secret_value(), "amqps", "amqp")
    return url


class Server(Section):
    listen: AddressSetting = Address("127.0.0.1", 8080)
    """The address that serves forms and the API."""

    admin_listen: AddressSetting = Address("127.0.0.1", 8081)
    """The address of the admin listener, which serves the console, the management API, `/metrics`, `/healthz` and
    `/readyz`. Keep it off the internet.
    """

    public_url: WebUrl | None = None
    """The URL at which visitors reach `listen`. Unsubscribe links and download links start with it."""

    outbound_proxy: SecretUrl | None = None
    """A proxy, written as `http://user:password@host:port`, for every HTTP call that the daemon makes. The default is
    `$HTTPS_PROXY` or `$HTTP_PROXY`. Calls to hosts in `$NO_PROXY` are not proxied, and neither are SMTP, PostgreSQL and
    RabbitMQ.
    """

    trusted_proxies: OneOrMore[IPvAnyNetwork] = (ip_network("127.0.0.0/8"), ip_network("::1"))
    """The addresses or networks whose `X-Forwarded-For` header is trusted."""

    time_zone: ZoneInfo = ZoneInfo("UTC")
    """The time zone, such as `"Europe/Berlin"`, of the times in the console, commands and alerts. It also defines
    "today", and applies to each destination's `hours`.
    """

    log_level: Literal["debug", "info", "warning", "error"] = "info"
    """The least severe level that is logged. `"debug"` adds a line for each successful delivery. Logs are JSON unless
    they go to a terminal.
    """


class Database(Section):
    url: DatabaseUrl
    """The `postgresql://` URL of PostgreSQL 14 or later. `serve --local` does not need it. Each instance opens up to 11
    connections, which must be direct or pooled by session.
    """

    schema_name: Name = Field(default="forebay", alias="schema")
    """The schema that holds Forebay's tables. `serve` creates and migrates it."""

    ca_file: CaFile | None = None
    """A certificate authority's file. If it is set, Forebay requires TLS and verifies the server against this
    authority. For a public authority, add `?sslmode=verify-full&sslrootcert=system` to the URL instead.
    """


class Broker(Section):
    url: OneOrMore[Annotated[SecretStr, AfterValidator(_broker_url)]] = Field(min_length=1)
    """The `amqp://` or `amqps://` URL of RabbitMQ 3.9 or later. For a cluster, list its nodes, which are tried in turn.
    `serve --local` does not need it.
    """

    prefix: str = Field(default="forebay", pattern=r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,62}$")
    """The start of every queue's name. Each database schema needs its own prefix."""

    ca_file: CaFile | None = None
    """The certificate authority against which an `amqps://` server is verified. The default is the system's
    authorities.
    """

    management_url: WebUrl | None = None
    """The URL of RabbitMQ's management UI, as your browser reaches it. The console links dead letters to their queue
    there. The default is port 15672 of the first node, if that node listens on 5672 or 5671.
    """

    @model_validator(mode="after")
    def _ca_file_is_used(self) -> Self:
        if self.ca_file and not all(url.get_secret_value().startswith("amqps:") for url in self.url):
            raise ValueError("ca_file is set, but a URL does not start with amqps://")
        return self


class Retries(Section):
    budget: RateSetting = Rate(100, 1)
    """The highest rate of retries, counted over all integrations and instances together."""


def _of_its_type(group: str) -> BeforeValidator:
    """Validate a configuration section with the settings class of its connector `type`.

    The loader supplies the types.
    """

    def validate(table: dict[str, Any], info: ValidationInfo) -> Any:
        declared = (info.context or {})["type_named"](table["type"])
        return getattr(declared, group).model_validate(table, context=info.context)

    return BeforeValidator(validate)


class Config(Section):
    server: Server = Server()
    """Listening addresses, the public URL, the time zone and logging."""

    database: Database
    """The connection to PostgreSQL."""

    broker: Broker
    """The connection to RabbitMQ."""

    retries: Retries = Retries()
    """The retry budget that all integrations share."""

    security: Security
    """The encryption key, tokens and single sign-on."""

    users: dict[UserName, User] = Field(default_factory=dict)
    """The people and programs that may use Forebay, by name."""

    limits: Limits = Limits()
    """Limits on the size and number of incoming requests."""

    alerts: Alerts = Alerts()
    """Where the built-in alerts are sent, and when they fire."""

    retention: Retention = Retention()
    """How long data is kept."""

    texts: Texts = Field(default_factory=Texts)
    """The default texts of every form's pages."""

    forms: dict[Name, Form] = Field(default_factory=dict)
    """The forms that accept submissions, by name."""

    integrations: dict[Name, Annotated[Integration, _of_its_type("integration")]] = Field(default_factory=dict)
    """Accounts with external APIs, by name."""

    destinations: dict[Name, Annotated[Destination, _of_its_type("destination")]] = Field(default_factory=dict)
    """The actions that submissions are delivered to, by name."""

    jobs: tuple[str, ...] = ()  # names only; the loader expands each job into a form, integration and destination
    """The jobs that your workers run, by name."""

    schedules: dict[Name, Schedule] = Field(default_factory=dict)
    """Work that starts at set times, by name."""

    outboxes: dict[Name, Outbox] = Field(default_factory=dict)
    """Tables in your applications' databases from which Forebay collects submissions, by name."""

    _source: Source

    @property
    def source(self) -> Source:
        return self._source

    def made_from(self, source: Source) -> Self:
        """Record the configuration's source. Only the loader calls this."""
        self._source = source
        return self

    def destinations_of(self, integration: str) -> dict[str, Destination]:
        return {name: each for name, each in self.destinations.items() if each.integration == integration}

    def digests(self) -> dict[str, str]:
        """A fingerprint of each configuration section that instances should agree on.

        Secrets are masked, so they are not compared.
        """
        tables: dict[str, Section] = {
            name: getattr(self, name) for name in ("retries", "limits", "alerts", "retention")
        }
        for group in (*GROUPS, "schedules", "outboxes"):
            tables |= {f"{group}.{name}": table for name, table in getattr(self, group).items()}
        return {name: _digest(table) for name, table in tables.items()}

    @cached_property
    def digest(self) -> str:
        """One fingerprint of all the sections in `digests`, and of Forebay's version."""
        return hashlib.sha256(repr((__version__, sorted(self.digests().items()))).encode()).hexdigest()[:12]

    @field_validator("forms")
    @classmethod
    def _forms_take_the_sites_texts(cls, forms: dict[str, Form], info: ValidationInfo) -> dict[str, Form]:
        if not (site := info.data.get("texts")) or not site.model_fields_set:
            return forms
        return {name: form.model_copy(update={"texts": form.texts.with_defaults(site)}) for name, form in forms.items()}

    @model_validator(mode="before")
    @classmethod
    def _destinations_take_their_integrations_type(cls, root: Any, info: ValidationInfo) -> Any:
        types, type_named = (info.context or {})["types"], (info.context or {})["type_named"]
        _, integrations, destinations = (_tables(root, group) for group in GROUPS)
        for name, integration in integrations.items():
            if (kind := integration.get("type")) not in types:
                problem = "is required" if kind is None else f'"{kind}" is unknown'
                raise ValueError(f"integrations.{name}.type: {problem}; {suggest(str(kind), types)}")
        typed = {}
        for name, destination in destinations.items():
            if (owner := str(destination.get("integration", ""))) not in integrations:
                problem = f'"{owner}" is unknown' if owner else "is required"
                raise ValueError(f"destinations.{name}.integration: {problem}; {suggest(owner, integrations)}")
            kind = integrations[owner]["type"]
            own = str(destination.get("type", kind))
            if own not in types or not type_named(own).destination.runs_remotely:
                require_known(f"destinations.{name}.type", [own], [kind, *type_named(kind).integration.other_types])
            typed[name] = {"type": kind} | destination
        return root | {"destinations": typed}

    @model_validator(mode="after")
    def _references_exist(self) -> Self:
        for name, form in self.forms.items():
            require_known(f"forms.{name}.destinations", form.destinations, self.destinations)
        for name, schedule in self.schedules.items():
            require_known(f"schedules.{name}.form", filter(None, [schedule.form]), self.forms)
            if schedule.report:
                require_known(f"schedules.{name}.report.forms", schedule.report.forms, self.forms)
            require_known(f"schedules.{name}.reconcile", schedule.reconciled, self.destinations)
            for each in schedule.reconciled:
                if not (destination := self.destinations[each]).can_verify:
                    raise ValueError(f"schedules.{name}.reconcile: {each}: {destination.why_unverifiable}")
            require_known(f"schedules.{name}.on_finished", filter(None, [schedule.on_finished]), self.forms)
            if schedule.source and (integration := schedule.source.integration) is not None:
                apis = [key for key, each in self.integrations.items() if "http" in (each.type, *each.other_types)]
                if integration in self.integrations.keys() - apis:
                    raise ValueError(f'schedules.{name}.source.integration: "{integration}" cannot fetch a listing')
                require_known(f"schedules.{name}.source.integration", [integration], apis)
        for name, user in self.users.items():
            if user.role not in ("worker", "submitter"):  # these may name a job that only a worker declares
                require_known(f"users.{name}.forms", user.forms or (), self.forms)
        require_known("alerts.owners.integrations", self.alerts.owners.integrations, self.integrations)
        check_routes(self.forms, self.destinations, self.server.public_url)
        check_previous_names(self)
        return self

    @model_validator(mode="after")
    def _users_can_be_told_apart(self) -> Self:
        check_users(self.users, self.security)
        return self

    @model_validator(mode="after")
    def _integrations_know_their_batches(self) -> Self:
        for each in self.destinations.values():
            self.integrations[each.integration].note_batch(each.batch_size or 1)
        return self

    @model_validator(mode="after")
    def _forms_know_their_field_names(self) -> Self:
        for form in self.forms.values():
            vars(form)["field_names"] = names_used(form, self.destinations)
        return self

    @model_validator(mode="after")
    def _uploads_can_be_linked_to(self) -> Self:
        for name, form in self.forms.items():
            if form.uploads and not self.server.public_url:
                raise ValueError(f"forms.{name}.uploads: needs server.public_url, for the download links")
        return self


def _tables(root: dict[str, Any], group: str) -> dict[str, dict[str, Any]]:
    tables = root.get(group, {})
    if not isinstance(tables, dict) or not all(isinstance(table, dict) for table in tables.values()):
        raise ValueError(f"{group}: each needs a table with its name, as in [{group}.example]")
    return tables


def _digest(table: Section) -> str:
    # Defaults are left out, so that a release that adds a setting does not look like a configuration difference between
    # instances.
    settings = table.model_dump(exclude_defaults=True, exclude={"ca_file"}, warnings=False)
    return hashlib.sha256(repr(settings).encode()).hexdigest()[:12]
