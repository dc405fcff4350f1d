"""`[destinations.NAME]`: the settings that destinations of every type share."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Annotated, ClassVar, Literal, Self

from pydantic import PlainValidator, PositiveInt, model_validator

from forebay.config.hours import Hours
from forebay.config.integrations import LONGEST_PACED_WINDOW_S
from forebay.config.section import Name, OneOrMore, Section
from forebay.config.units import Duration, PositiveDuration, Rate, RateSetting
from forebay.model.submissions import Submission
from forebay.templates import escaping
from forebay.templates.inspection import as_template, paths_read, paths_read_in
from forebay.templates.mistakes import Unrendered, unrendered_expressions
from forebay.templates.render import Condition, Template, Variables


def _hours(text: object) -> Hours:
    return Hours.parse(str(text))


class Destination(Section):
    """One action on one integration, such as "create a contact", which each submission is delivered to."""

    # A mailing list sends mail by itself, so it is sent every opt-out, even for people that Forebay never sent it.
    is_mailing_list: ClassVar[bool] = False
    # Whether workers make the destination's calls. Such a destination can share any integration's quota.
    runs_remotely: ClassVar[bool] = False
    why_unverifiable: ClassVar[str] = "it cannot be asked what it holds"
    # Whether the receiver may fill in placeholders of its own, such as `{data.name}`.
    may_have_placeholders: ClassVar[bool] = False

    type: str
    """On a vendor's integration, `"http"` lets the destination make any call to that vendor's API."""

    integration: str
    """The integration whose credentials and quota the destination uses."""

    previous_names: OneOrMore[Name] = ()
    """The destination's earlier names. Its backlog, history and delivery keys carry over."""

    when_unclear: Literal["hold", "resend"] = "hold"
    """What to do when a call may have taken effect and Forebay cannot check. `"hold"` leaves the delivery for a person
    to decide. Choose `"resend"` if the receiver drops repeats by their key, or if a repeat is harmless.
    """

    settle: Duration = 120
    """How long the API may take to show a new record. After an unclear call, a check that finds nothing is trusted only
    once this time has passed.
    """

    when: str | None = None
    """A template expression, such as `'data.plan == "pro"'`. If it is false, the delivery is `suppressed` with the
    reason `when`. Posted values are text, so compare numbers as in `data.seats | int > 5`.
    """

    after: OneOrMore[str] = ()
    """Other destinations of the same form, which must be delivered first."""

    after_wait: PositiveDuration | None = None
    """How long to wait for the destinations in `after` before sending the delivery without them."""

    order_by: str | None = None
    """A template, such as `"{{ email }}"`. Deliveries with the same value are sent one at a time, in order of
    receipt.
    """

    partition_by: str | None = None
    """A template, such as `"{{ data.tenant }}"`. Deliveries with the same value form a partition, and partitions take
    turns.
    """

    partition_rate: RateSetting | None = None
    """The quota of each partition, such as `"10/s"`. Its period must be a minute or less."""

    partition_concurrency: PositiveInt | None = None
    """The most deliveries of each partition that are sent at once."""

    delay: Duration = 0
    """How long each delivery waits before it is sent."""

    hours: Annotated[Hours, PlainValidator(_hours)] | None = None
    """The times at which deliveries may start, such as `"Mon-Fri 09:00-17:00"`, in `server.time_zone`."""

    purpose: Literal["transactional", "marketing"] = "transactional"
    """With `"marketing"`, a delivery for a person who has opted out is `suppressed` with the reason `opted_out`."""

    consent_field: str | None = None
    """A field that must hold a yes (`on`, `yes`, `true` or `1`), whatever the `purpose`. If the field is missing,
    blank, `off`, `no`, `false` or `0`, the delivery is `suppressed` with the reason `no_consent`.
    """

    consent_value: OneOrMore[str] = ()
    """More answers in `consent_field` that mean yes, such as `["Ja", "I agree"]`."""

    no_consent_value: OneOrMore[str] = ()
    """More answers in `consent_field` that mean no, such as `"Nein"`."""

    consent_text: str | None = None
    """A template for the wording that the person agreed to. Forebay keeps it as proof of consent."""

    max_attempts: PositiveInt = 40
    """The number of failed attempts after which a delivery is dead."""

    backoff: PositiveDuration = 2
    """The wait after the first failure. It doubles with each further failure. Each wait is shortened at random, by up
    to half.
    """

    max_backoff: PositiveDuration = 3600
    """The longest wait between two attempts."""

    target: PositiveDuration = 300
    """How soon a delivery should arrive. It affects only alerts, and how soon Forebay raises the concurrency."""

    max_age: PositiveDuration = 7 * 86400
    """A delivery that has not arrived by this age is dead, with the reason `expired`. If late work is worthless, set
    this to the same value as `target`.
    """

    @property
    def can_verify(self) -> bool:
        """Whether the API can be asked if a call with an unclear outcome took effect."""
        return False

    @property
    def crm(self) -> str | None:
        """The name of the CRM account or audience, if the destination keeps one record for each person."""
        return None

    @property
    def submits_to(self) -> str | None:
        """For a destination that fetches leads: the form to which each fetched lead is submitted."""
        return None

    @property
    def hears_of_opt_outs(self) -> bool:
        """Whether the destination is sent every opt-out, although it is not a CRM or an audience."""
        return False

    @property
    def batch_size(self) -> int | None:
        """How many deliveries share one call. None leaves that to the integration."""
        return None

    def contact_for(self, submission: Submission, key: str) -> tuple[str, str] | None:
        """The name and scope of the record to lock during a delivery. None means the person's record in the CRM."""
        return None

    def order_value(self, submission: Submission, key: str) -> str:
        """Render `order_by`. Deliveries with the same value are sent one at a time, in order of receipt.

        A delivery with an empty value never waits.
        """
        return self._order_template.render(Variables(submission, key)).strip()

    @property
    def ordering(self) -> str | None:
        """The setting that `order_value` depends on. None if deliveries may go in any order."""
        return self.order_by

    @cached_property
    def _order_template(self) -> Template:
        return Template("order_by", self.order_by or "", escaping.TEXT)

    def partition_value(self, submission: Submission, key: str) -> str:
        """Render `partition_by`. Deliveries with the same value form a partition, which has its own limits and turn."""
        return self._partition_template.render(Variables(submission, key)).strip()

    @cached_property
    def _partition_template(self) -> Template:
        return Template("partition_by", self.partition_by or "", escaping.TEXT)

    @cached_property
    def results_read(self) -> set[str]:
        """The destinations whose results this destination's templates read."""
        return results_named_in(self.model_dump(warnings=False)) | self.results_in_condition

    @cached_property
    def results_in_condition(self) -> set[str]:
        return results_named_in(self.when and as_template(self.when))

    @cached_property
    def variables_read(self) -> set[str]:
        """The variables, such as `email`, that this destination's templates read."""
        return {path[0] for path in paths_read_in(self.model_dump(warnings=False))} | self.variables_in_condition

    @cached_property
    def variables_in_condition(self) -> set[str]:
        return {path[0] for path in paths_read_in(self.when and as_template(self.when))}

    @cached_property
    def fields_read(self) -> list[tuple[str, str]]:
        """(setting, field) for each of a submission's fields that one of this destination's settings reads."""
        found = [("consent_field", self.consent_field)] if self.consent_field else []
        for setting, text in [("when", as_template(self.when or "true")), *self._texts()]:
            paths = sorted(paths_read(text))
            found += [(setting, path[1]) for path in paths if path[0] in ("data", "posted") and len(path) > 1]
        return list(dict.fromkeys(found))

    def unrendered_expressions(self) -> list[tuple[str, Unrendered]]:
        """(setting, text) for each text that looks like an expression, but lacks its double braces."""
        return [
            (setting, found)
            for setting, text in self._texts()
            for found in unrendered_expressions(text, receiver_has_placeholders=self.may_have_placeholders)
        ]

    def _texts(self) -> list[tuple[str, str]]:
        """(setting, text) for each string that may be a template."""
        return list(_strings_in(self.model_dump(by_alias=True, exclude={"when", "consent_field"}, warnings=False)))

    @property
    def links_to_unsubscribe(self) -> bool:
        return False

    @property
    def takes_uploads(self) -> bool:
        """Whether the connector needs the content of uploaded files, and not only their links."""
        return False

    @property
    def limits_per_stranger(self) -> Sequence[Rate]:
        """How often posts to a public form may cause a message to any one recipient that a visitor chose."""
        return ()

    def recipients(self, values: Variables) -> list[str] | None:
        """The e-mail addresses that a message goes to. None if the destination does not send messages."""
        return None

    def strangers(self, values: Variables) -> list[str]:
        """The recipients whose e-mail addresses came from the visitor's input, and not from the configuration."""
        return []

    @cached_property
    def condition(self) -> Condition | None:
        return None if self.when is None else Condition("when", self.when)

    @cached_property
    def consent_template(self) -> Template:
        return Template("consent_text", self.consent_text or "", escaping.TEXT)

    @model_validator(mode="after")
    def _condition_compiles(self) -> Self:
        _ = self.condition, self._order_template, self.consent_template
        return self

    @model_validator(mode="after")
    def _expressions_have_their_braces(self) -> Self:
        if problems := [f"{setting}: {each}" for setting, each in self.unrendered_expressions() if each.is_certain]:
            raise ValueError("\n".join(problems))
        return self

    @model_validator(mode="after")
    def _order_is_sound(self) -> Self:
        if self.after_wait and not self.after:
            raise ValueError("after_wait needs after")
        for name, template in (("order_by", self._order_template), ("partition_by", self._partition_template)):
            source = getattr(self, name)
            reads_results = any(path[0] == "results" for path in paths_read_in(source))
            if source is not None and (template.constant is not None or reads_results):
                raise ValueError(f'{name}: must be a value of the submission, as in "{{{{ email }}}}"')
        for name in ("partition_rate", "partition_concurrency"):
            if getattr(self, name) and not self.partition_by:
                raise ValueError(f"{name} needs partition_by")
        if self.partition_rate and self.partition_rate.window_s > LONGEST_PACED_WINDOW_S:
            raise ValueError('partition_rate: its period must be a minute or less, as in "10/s" or "100/min"')
        return self

    @model_validator(mode="after")
    def _consent_value_has_a_field(self) -> Self:
        for setting in ("consent_value", "no_consent_value", "consent_text"):
            if getattr(self, setting) and self.consent_field is None:
                raise ValueError(f"{setting} needs consent_field")
        return self


def _strings_in(value: object, setting: str = "") -> Iterator[tuple[str, str]]:
    match value:
        case str():
            yield setting, value
        case dict():
            for name, each in value.items():
                yield from _strings_in(each, f"{setting}.{name}".lstrip("."))
        case list() | tuple():
            for each in value:
                yield from _strings_in(each, setting)


def results_named_in(setting: object) -> set[str]:
    return {path[1] for path in paths_read_in(setting) if path[0] == "results" and len(path) > 1}
