"""Settings of the `http` type: any API that takes one request per delivery."""

import base64
import binascii
import re
from functools import cached_property
from typing import Annotated, Literal, Self
from urllib.parse import unquote

from pydantic import AfterValidator, Field, SecretStr, model_validator
from yarl import URL

from forebay.config.destinations import Destination, results_named_in
from forebay.config.http import HeaderName, HeaderSecret, OAuth, ServiceAccount
from forebay.config.integrations import Integration
from forebay.config.section import OneOrMore, Section, WebUrl
from forebay.connectors.http.requests import ITEMS, Body, Requests, RequestTemplate, UpdateTemplate, batch_body
from forebay.connectors.net.statuses import NOT_PROCESSED
from forebay.model.contacts import person_of
from forebay.model.submissions import Submission
from forebay.templates import escaping
from forebay.templates.inspection import as_template, paths_read, paths_read_in
from forebay.templates.render import Expression, Template, Variables


def signing_key(secret: SecretStr) -> bytes:
    encoded = secret.get_secret_value().removeprefix("whsec_").rstrip("=")
    try:
        key = base64.b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)
    except (binascii.Error, ValueError):
        key = b""
    if len(key) < 16:
        raise ValueError('expected "whsec_" and the base64 of 16 or more random bytes')
    return key


def _signing_secret(secret: SecretStr) -> SecretStr:
    signing_key(secret)
    return secret


class HttpIntegration(Integration):
    base_url: WebUrl
    """The API's URL. It may have a path and a query."""

    token: HeaderSecret | None = None
    """A token that is sent as `Authorization: Bearer`. Set at most one of `token`, `username`, `oauth` and
    `service_account`.
    """

    username: str | None = None
    """The user name for Basic authentication."""

    password: SecretStr = SecretStr("")
    """The password for Basic authentication."""

    oauth: OAuth | None = None
    """Sign in with OAuth 2."""

    service_account: ServiceAccount | None = None
    """Sign in with a Google service account."""

    headers: dict[HeaderName, HeaderSecret] = Field(default_factory=dict)
    """Fixed headers for every request, such as one that holds an API key."""

    signing_secret: OneOrMore[Annotated[SecretStr, AfterValidator(_signing_secret)]] = ()
    """A `whsec_…` secret, with which each request is signed as the Standard Webhooks specification describes. To rotate
    it, list the old secret and the new one.
    """

    probe_path: str | None = None
    """The path of a harmless GET request, which is added to `base_url`. It tests the API during an outage, and the
    credentials in `check --live`. Without it, Forebay probes with `HEAD /` at the API's host.
    """

    @property
    def endpoint(self) -> str:
        return str(URL(self.base_url).origin())

    @model_validator(mode="after")
    def _one_way_to_sign_in(self) -> Self:
        if sum(way is not None for way in (self.token, self.username, self.oauth, self.service_account)) > 1:
            raise ValueError("set only one of token, username, oauth and service_account")
        if self.password and self.username is None:
            raise ValueError("password needs username")
        return self


class Find(Section):
    """The `find` setting: a request that searches for an existing record, so that the delivery can update it."""

    method: Literal["GET", "POST"] = "GET"
    """The method of the search. It may be a POST, but must change nothing."""

    path: str
    """A template for the path of the search. A 404 reply means that there is no record."""

    body: Body | None = None
    """The body of the search, written like the destination's `body`."""

    id: str
    """An expression for the record's id in the reply. It must give nothing if there is no record."""


class Update(Section):
    method: str = "PUT"
    """The method of the update."""

    path: str
    """A template for the path of the update, in which `found` is the record's id."""

    body: Body | None = None
    """The body of the update. The default is the destination's `body`."""


class Batch(Section):
    size: int = Field(ge=2, le=1000)
    """The most deliveries in one call."""

    body: Body = ITEMS
    """The call's JSON body. In it, `"{{ items }}"` becomes the list of the deliveries' own bodies. No other template is
    allowed.
    """


class HttpDestination(Destination):
    why_unverifiable = "set verify_path"
    may_have_placeholders = True

    method: str = "POST"
    """A template for the request's method: POST, PUT, PATCH, DELETE or GET."""

    path: str = ""
    """A template for the path, which is added to `base_url`."""

    headers: dict[HeaderName, str] = Field(default_factory=dict)
    """Templates for the request's headers."""

    body: Body | None = None
    """A template, or a table or list of templates that is sent as JSON. The default is a JSON object with `type`,
    `timestamp`, `id`, `form` and `data`. DELETE and GET have no body by default.
    """

    done_statuses: OneOrMore[Annotated[int, Field(ge=300, le=599)]] = ()
    """Statuses besides 2xx that count as delivered, such as `[404, 409]`. 401 and 429 are not allowed."""

    done_when: str | None = None
    """An expression over `reply` that must be true for a 2xx reply to count as delivered."""

    retry_when: str | None = None
    """An expression over `reply`. If it is true, the call did not take effect, and is tried again."""

    remote_id: str | None = None
    """An expression over `reply` for the id of the record that the call created. The default is the reply's `id`,
    `data.id` or `[0].id`.
    """

    link: str | None = None
    """A template for the URL of the record's page, in which `found` is the record's id."""

    verify_path: str | None = None
    """A template for the path of a GET request that shows whether an unclear call took effect. A 2xx reply means that
    it did, and 404 or 410 that it did not. For DELETE, the meanings are reversed.
    """

    verify_when: str | None = None
    """An expression over a 2xx reply to `verify_path`. The call took effect only if it is true."""

    find: Find | None = None
    """Search for an existing record before creating one."""

    update: Update | None = None
    """The request that is sent if `find` finds a record. Without it, the record is left as it is."""

    batch: Batch | None = None
    """Send several deliveries in one call."""

    opt_outs: bool = False
    """With `true`, the destination is sent opt-outs instead of submissions."""

    @property
    def can_verify(self) -> bool:
        return self.verify_path is not None or self.find is not None

    @property
    def hears_of_opt_outs(self) -> bool:
        return self.opt_outs

    @property
    def batch_size(self) -> int:
        return self.batch.size if self.batch else 1

    @property
    def ordering(self) -> str | None:
        """What deliveries are ordered by: `order_by` if it is set, or else the `find` request.

        So by default, deliveries that search for the same record are sent in order.
        """
        return self.order_by or (repr(self.find) if self.find and not results_named_in(dict(self.find)) else None)

    def order_value(self, submission: Submission, key: str) -> str:
        return super().order_value(submission, key) if self.order_by else self.search_for(submission, key)

    def contact_for(self, submission: Submission, key: str) -> tuple[str, str] | None:
        """Choose what to lock during a delivery: the person if the `find` request names them, or else the request's
        text.

        Returns (the name to lock, the lock's scope), or None if no lock is needed. State that is stored under a person
        is deleted when that person is erased.
        """
        if self.find is None and not self.opt_outs:
            return None
        search, person = self.search_for(submission, key), submission.email or submission.phone
        is_personal = person and (self.opt_outs or person_of(person) in search)
        return person if person and is_personal else f"search {search}", f"records at {self.integration}"

    def search_for(self, submission: Submission, key: str) -> str:
        """Render the `find` request as one string, with the person's e-mail address normalised."""
        if not (request := self.requests.find):
            return ""
        _, path, body = request.render(Variables(submission, key))
        text, email = f"{unquote(path)} {(body or b'').decode()}", submission.email
        return re.sub(re.escape(email), lambda _: person_of(email), text, flags=re.IGNORECASE) if email else text

    @cached_property
    def requests(self) -> Requests:
        content_type = self.headers.get("content-type", "application/json")

        def request(prefix: str, method: str, path: str, body: Body | None) -> RequestTemplate:
            return RequestTemplate(prefix, method, path, body, content_type, ())

        def updating(update: Update) -> UpdateTemplate:
            body = self.body if update.body is None else update.body
            return UpdateTemplate("update.", update.method, update.path, body, content_type, ["found"])

        find = self.find
        return Requests(
            {
                name: Template(f"headers.{name}", escaping.one_line(source), escaping.HEADER)
                for name, source in self.headers.items()
            },
            content_type,
            send=request("", self.method, self.path, self.body),
            verify=None if self.verify_path is None else request("verify_", "GET", self.verify_path, None),
            find=request("find.", find.method, find.path, find.body) if find else None,
            update=updating(self.update) if self.update else None,
        )

    @cached_property
    def _expression_sources(self) -> dict[str, str]:
        sources = {name: getattr(self, name) for name in ("done_when", "retry_when", "verify_when", "remote_id")}
        sources["find.id"] = self.find and self.find.id
        return {name: source for name, source in sources.items() if source is not None}

    @cached_property
    def expressions(self) -> dict[str, Expression]:
        """The compiled expressions that read `reply`, as setting name -> expression."""
        return {name: Expression(name, source, ["reply"]) for name, source in self._expression_sources.items()}

    @cached_property
    def reply_parts_read(self) -> dict[str, set[str]]:
        """Setting name -> the parts of `reply` ("status", "headers", "json") that the setting's expression reads."""
        return {
            name: {path[1] for path in paths_read(as_template(source)) if path[0] == "reply" and len(path) > 1}
            for name, source in self._expression_sources.items()
        }

    @cached_property
    def link_template(self) -> Template | None:
        return None if self.link is None else Template("link", self.link, escaping.URL_PATH, ["found"])

    @model_validator(mode="after")
    def _settings_fit_together(self) -> Self:
        requests, _, _ = self.requests, self.expressions, self.link_template
        for setting, needed in (("update", "find"), ("verify_when", "verify_path")):
            if getattr(self, setting) and not getattr(self, needed):
                raise ValueError(f"{setting} needs {needed}")
        for one, other in (("find", "batch"), ("find", "verify_path"), ("find", "opt_outs")):
            if getattr(self, one) and getattr(self, other):
                raise ValueError(f"set only one of {one} and {other}")
        for status in set(self.done_statuses).intersection(NOT_PROCESSED):
            raise ValueError(f"done_statuses: remove {status}, which means that the API did not process the request")
        if requests.verify and requests.verify.is_constant:
            raise ValueError('verify_path: must name the one delivery, as in "/leads/{{ key }}"')
        if requests.find and requests.find.is_constant:
            raise ValueError('find: must search for a value of the submission, as in "/people?email={{ email }}"')
        if self.update and ("found",) not in paths_read_in([self.update.path, self.update.body, self.body]):
            raise ValueError('update: must name the record, as in "/people/{{ found }}"')
        if self.batch:
            if "{" in f"{self.method} {self.path} {' '.join(self.headers.values())}":
                raise ValueError("batch: method, path and headers are shared by a batch, and so cannot be templates")
            if "json" not in requests.content_type or batch_body(self.batch.body, [b"0"]) == batch_body(
                self.batch.body, []
            ):
                raise ValueError(f'batch.body: must be JSON, with "{ITEMS}" as one of its values')
        return self
