"""At set times, a schedule submits items or a report to a form, or checks what the destinations hold."""

import re
from datetime import UTC, datetime, timedelta, tzinfo
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo, available_timezones

import jinja2
from cronsim import CronSim, CronSimError
from pydantic import AfterValidator, Field, JsonValue, PositiveInt, field_validator, model_validator

from forebay.config.http import HeaderName, HeaderSecret
from forebay.config.section import CaFile, OneOrMore, Section, suggest, web_url
from forebay.config.units import DAY_S, Duration, PositiveDuration, Rate, RateSetting, parse_duration
from forebay.model import exact_json
from forebay.model.outcomes import Rejected
from forebay.templates import escaping
from forebay.templates.compiler import variables_used
from forebay.templates.render import JsonTable, Template, Variables

_NAMES = ("now", "last")
# Not every brace starts a template: a URL may hold JSON, as in `?filter={%22stale%22:true}`.
_TEMPLATE = re.compile(r"\{\{|\{%-?\s")


class Moment(str):
    """A time that renders as ISO 8601, and to which a template can add or subtract a duration, as in `now - "90d"`."""

    _at: datetime

    def __new__(cls, at: datetime) -> Self:
        moment = super().__new__(cls, at.isoformat(timespec="seconds").replace("+00:00", "Z"))
        moment._at = at
        return moment

    def __add__(self, duration: str) -> "Moment":
        return self._moved(parse_duration(duration))

    def __sub__(self, duration: str) -> "Moment":
        return self._moved(-parse_duration(duration))

    @property
    def utc(self) -> "Moment":
        return Moment(self._at.astimezone(UTC))

    @property
    def unix(self) -> int:
        return int(self._at.timestamp())

    def strftime(self, layout: str) -> str:
        return self._at.strftime(layout)

    def _moved(self, seconds: float) -> "Moment":
        """Moving by whole days keeps the local time of day, so that a clock change never shifts the date."""
        start = self._at if seconds % DAY_S == 0 else self._at.astimezone(UTC)
        return Moment((start + timedelta(seconds=seconds)).astimezone(self._at.tzinfo))


class Tick(Variables):
    """The variables of a schedule's templates: `now` and `last`."""

    def __init__(self, now: datetime, last: datetime) -> None:
        self.by_name = {"now": Moment(now), "last": Moment(last)}

    def url(self, setting: str, source: str) -> str:
        if not _is_template(setting, source):
            return source
        return Template(setting, source, escaping.URL_PATH, _NAMES).render(self)

    def fill(self, setting: str, value: Any) -> Any:
        """Render every template in a nested value. A string that is one `{{ expression }}` keeps its result's type."""
        match value:
            case dict():
                return {name: self.fill(f"{setting}.{name}", member) for name, member in value.items()}
            case list():
                return [self.fill(setting, member) for member in value]
            case str() if _is_template(setting, value):
                [filled] = exact_json.loads(JsonTable(setting, [value], _NAMES).render(self).encode())
                return filled
        return value


def _is_template(setting: str, text: str) -> bool:
    """Raises `ValueError` if the text is an invalid template, or uses a variable other than `now` and `last`."""
    if not _TEMPLATE.search(text):
        return False
    hint = "to send braces as they are, put them between {% raw %} and {% endraw %}"
    try:
        used = variables_used(text)
    except jinja2.TemplateSyntaxError as error:
        raise ValueError(f"{setting}: {error.message}; {hint}") from None
    if unknown := used.difference(_NAMES):
        raise ValueError(f'{setting}: "{min(unknown)}" is neither now nor last; {hint}')
    return True


LONGEST_DEADLINE_S = 366 * DAY_S
_LONGEST_CLOCK_CHANGE = timedelta(hours=3)


def _cron(expression: str) -> str:
    try:
        next(CronSim(expression, datetime.now(UTC)))
    except CronSimError as error:
        raise ValueError(f'{error}; expected minute, hour, day, month and weekday, as in "30 2 * * mon"') from None
    except StopIteration:
        raise ValueError("that time never comes") from None
    return expression


def _timezone(name: str) -> str:
    if name != "UTC" and name not in (known := available_timezones()):
        hint = suggest(name, known)
        raise ValueError(f"no such time zone; {hint}" if "?" in hint else 'expected a zone such as "Europe/Paris"')
    return name


class Item(Section):
    id: str | int | None = None
    """A template for the value that identifies the item."""

    data: dict[str, JsonValue] = Field(min_length=1)
    """The submission's fields. The values may be templates."""

    delay: Duration = 0
    """How long the item waits before it is delivered."""


class Source(Section):
    """An API that returns a schedule's items as JSON. Each `_field` setting is a path, such as "paging.next.after"."""

    url: str
    """The URL of the first page, which may be a template. With `integration`, it is a path, such as
    `"/records?stale=true"`.
    """

    method: Literal["GET", "POST"] | None = None
    """The default is `"GET"`, or `"POST"` if `body` is set. A POST must only read, because Forebay repeats it after a
    failure.
    """

    body: dict[str, JsonValue] | None = None
    """A table that is sent as JSON with each request, for an API that lists by POST. The values may be templates."""

    integration: str | None = None
    """Fetch the pages with this integration's URL, credentials and quota. Its live deliveries go first. The integration
    must have the type `http`, or a type that accepts `http` destinations.
    """

    headers: dict[HeaderName, HeaderSecret] = Field(default_factory=dict)
    """Headers for each request, such as `Authorization`."""

    items_field: str = ""
    """The path of the list of items in the reply. By default, the whole reply is the list. Each object in the list is
    one submission's data, and a bare value becomes `data.id`.
    """

    id_field: str = "id"
    """The path of the value that identifies an item."""

    next_field: str | None = None
    """The path of the next page's URL or cursor in the reply."""

    cursor_parameter: str | None = None
    """The request parameter that takes the cursor from `next_field`. The cursor may be the same for every page."""

    page_parameter: str | None = None
    """The request parameter that takes a page number. Forebay counts it up until a page has no new items. Pages may be
    numbered from 0 or from 1.
    """

    offset_parameter: str | None = None
    """The request parameter that takes an offset. Forebay counts it up until a page has no new items."""

    rate: RateSetting = Rate(5, 1)
    """The highest rate of page requests. Without `integration`, these requests count against no integration's quota, so
    leave room if they share the API's quota with one.
    """

    timeout: PositiveDuration = 30
    """The time allowed for one page. With `integration`, set it there instead."""

    max_items: PositiveInt = 100_000
    """The most items in one run. The rest of a longer listing is skipped, with a warning in the log."""

    ca_file: CaFile | None = None
    """A private certificate authority's file. With `integration`, set it there instead."""

    @property
    def request_headers(self) -> dict[str, str]:
        defaults = {"accept": "application/json"} | ({} if self.body is None else {"content-type": "application/json"})
        return defaults | {name: each.get_secret_value() for name, each in self.headers.items()}

    @property
    def request_method(self) -> str:
        return self.method or ("GET" if self.body is None else "POST")

    @field_validator("url")
    @classmethod
    def _is_a_url_or_a_path(cls, url: str) -> str:
        return url if url.startswith("/") else web_url(url)

    @model_validator(mode="after")
    def _has_one_address(self) -> Self:
        if self.url.startswith("/") != (self.integration is not None):
            raise ValueError('url: is a path, such as "/records", if integration is set, and otherwise a whole URL')
        if self.integration and (unused := self.model_fields_set & {"timeout", "ca_file"}):
            raise ValueError(f"{min(unused)}: the integration's value is used, so set it there")
        return self

    @model_validator(mode="after")
    def _one_way_to_page(self) -> Self:
        if self.cursor_parameter and not self.next_field:
            raise ValueError("cursor_parameter needs next_field")
        if sum(map(bool, (self.next_field, self.page_parameter, self.offset_parameter))) > 1:
            raise ValueError("set only one of next_field, page_parameter and offset_parameter")
        return self


class Timetable(Section):
    """The times at which a schedule ticks."""

    cron: Annotated[str, AfterValidator(_cron)]
    """When the schedule runs, as minute, hour, day, month and weekday. A field for seconds may come first."""

    timezone: Annotated[str, AfterValidator(_timezone)] = "UTC"
    """The time zone of `cron`, such as `"America/New_York"`."""

    @property
    def zone(self) -> tzinfo:
        return UTC if self.timezone == "UTC" else ZoneInfo(self.timezone)

    def next_tick(self, after: datetime) -> datetime:
        # During the hour that a clock change repeats, the next matching local time may already have passed.
        ticks = (tick.astimezone(UTC) for tick in CronSim(self.cron, after.astimezone(self.zone)))
        return next(tick for tick in ticks if tick > after)

    def latest_tick(self, until: datetime) -> datetime:
        """The last tick at or before `until`."""
        # CronSim searches backwards in local time, so start before any recent clock change and then move forward.
        start = (until - _LONGEST_CLOCK_CHANGE).astimezone(self.zone)
        tick = next(CronSim(self.cron, start, reverse=True)).astimezone(UTC)
        # Bisect the remaining interval, which may hold thousands of ticks.
        while (following := self.next_tick(tick)) <= until:
            if (halfway := self.next_tick(middle := tick + (until - tick) / 2)) <= until:
                tick = halfway
            else:
                tick, until = following, middle
        return tick


class Digest(Section):
    """A report on the leads that were received since the schedule's last run."""

    by: OneOrMore[str] = Field(default=("form",), min_length=1, max_length=5)
    """What to group the leads by: `"day"`, `"form"` or a field's name, as with `forebay report --by`. It takes up to
    five names.
    """

    forms: OneOrMore[str] = ()
    """The forms to report on. The default is every form that takes leads."""


class Schedule(Timetable):
    form: str | None = None
    """The form that the items are submitted to. It is required, except with `reconcile`."""

    items: tuple[Item, ...] = ()
    """Fixed items to submit. Set exactly one of `items`, `source`, `report` and `reconcile`."""

    source: Source | None = None
    """A JSON listing from which to fetch the items."""

    report: Digest | None = None
    """Submit a report on the leads that were received since the last run."""

    reconcile: bool | OneOrMore[str] = False
    """Submit nothing, and instead check that destinations hold what was delivered. List the destinations, or use `true`
    for every destination that can be checked.
    """

    on_finished: str | None = None
    """A form that receives one submission when a run's batch has ended, even if the run had no items."""

    deadline: Annotated[PositiveDuration, Field(le=LONGEST_DEADLINE_S)] | None = None
    """How soon each run's batch should end, up to a year. Alerts warn if the batch will be late, but no delivery is
    stopped or sped up.
    """

    @property
    def reconciled(self) -> tuple[str, ...]:
        """The destinations that `reconcile` names."""
        return () if isinstance(self.reconcile, bool) else self.reconcile

    def tick(self, now: datetime, last: datetime) -> Tick:
        return Tick(now.astimezone(self.zone), last.astimezone(self.zone))

    def items_at(self, tick: Tick) -> list[dict[str, Any]]:
        """The schedule's fixed items, in the format of a batch's items."""
        return [
            tick.fill("items", {"id": item.id, "data": item.data}) | {"delay": f"{item.delay:f}s"}
            for item in self.items
        ]

    @model_validator(mode="after")
    def _templates_work(self) -> Self:
        tick = self.tick(now := datetime.now(UTC), now - timedelta(days=1))
        try:
            self.items_at(tick)
            if self.source:
                tick.url("source.url", self.source.url)
                tick.fill("source.body", self.source.body)
        except Rejected as rejected:
            raise ValueError(f"{rejected.cause}; a time is written as in {{{{ now - '90d' }}}}") from None
        return self

    @model_validator(mode="after")
    def _has_work(self) -> Self:
        if sum(map(bool, (self.items, self.source, self.report, self.reconcile))) != 1:
            raise ValueError("set either items or source, or else report or reconcile")
        if self.reconcile and (unused := self.model_fields_set & {"form", "on_finished", "deadline"}):
            raise ValueError(f"{min(unused)}: is not used with reconcile, which submits nothing")
        if not self.reconcile and self.form is None:
            raise ValueError("form: is required")
        return self
