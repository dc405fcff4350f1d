"""Sandboxed templates that escape every value for its position in the output."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache, cached_property, partial
from typing import Any, TypeVar

import jinja2
import orjson

from forebay.model.answers import answer
from forebay.model.outcomes import NeedsSetting, Rejected
from forebay.model.spelling import ByAnySpelling
from forebay.model.submissions import Submission
from forebay.templates import escaping, inspection
from forebay.templates.compiler import compile_expression, compile_template, variables_used
from forebay.templates.escaping import Landing
from forebay.templates.limit import BASE_BUDGET, Budget, LimitExceeded, current_budget
from forebay.templates.masking import MASK, Mask
from forebay.templates.values import Answers, NoAnswer, Readings, Unreadable, as_json, current_readings, interpreted

T = TypeVar("T")

VARIABLES = ("id", "key", "form", "received_at", "email", "phone", "data", "posted", "source", "results")
EVERY_FIELD = "{% for name, value in data.items() %}{{ name }}: {{ value }}\n{% endfor %}"


class Variables:
    """The variables that a template can read. Most requests use none, so the fields are parsed only on demand."""

    mask: Mask | None = None  # set for a preview that hides the lead's values

    def __init__(self, submission: Submission, key: str, **extras: Any) -> None:
        self.submission = submission
        self._key = key
        self._extras = extras

    @cached_property
    def by_name(self) -> dict[str, Any]:
        submission, posted = self.submission, ByAnySpelling(self.submission.data)
        return {
            "id": submission.id,
            "key": self._key,
            "form": submission.form,
            "received_at": submission.received_at.isoformat(),
            "email": submission.email or NoAnswer(was_posted=True),
            "phone": submission.phone or NoAnswer(was_posted=True),
            "data": Answers(posted),
            "posted": posted,
            "source": interpreted(submission.source or {}),
            "results": interpreted(submission.results),
            **self._extras,
        }

    def masked_by(self, mask: Mask | None) -> "Variables":
        """The same variables, with another mask or with none."""
        copy = Variables(self.submission, self._key, **self._extras | {MASK: mask})
        copy.mask = mask
        return copy

    def of(self, submission: Submission) -> "Variables":
        """The variables of another submission, for the same delivery."""
        copy = Variables(submission, self._key, **self._extras)
        copy.mask = self.mask
        return copy


class Template:
    """A compiled template. Its error messages name the template by `setting`, and never quote a submitted value."""

    def __init__(self, setting: str, source: str, landing: Landing, extras: Sequence[str] = ()) -> None:
        self._setting, self._source = setting, source
        self._compile_as = partial(compile_template, source, landing, (*VARIABLES, *extras))
        try:
            self._template = self._compile_as()
        except (jinja2.TemplateSyntaxError, ValueError) as error:
            raise ValueError(f"{setting}: {getattr(error, 'message', error)}") from None
        # Many settings are plain text. Render those once, here, and not for each delivery.
        self.constant: str | None = None if "{" in source else self._template.render()

    def render(self, values: Variables) -> str:
        """Render the template. Raises `Rejected` if it fails.

        Raises `NeedsSetting` if it parses a number such as "1,500", whose decimal separator is ambiguous.
        """
        if self.constant is not None:
            return self.constant
        template = self._compile_as(masked=True) if values.mask else self._template
        text = self._run(template.render, values, readings := Readings(is_condition=False))
        self._refuse_ambiguous(readings)
        return text

    def _run(self, render: Callable[[dict[str, Any]], T], values: Variables, readings: Readings) -> T:
        try:
            return _metered(render, values.by_name, readings)
        except escaping.MissingValue:
            self._refuse_ambiguous(readings)
            raise self.rejection("a value is missing or empty") from None
        except LimitExceeded:
            raise self.rejection(f"the template exceeded the rendering limit of {BASE_BUDGET:,} characters") from None
        except Exception as error:
            raise self.rejection(f"the template raised {type(error).__name__}") from None

    def rejection(self, problem: str) -> Rejected:
        return Rejected(f"{self._setting}: {problem}")

    def _refuse_ambiguous(self, readings: Readings) -> None:
        for value in readings.unreadable:
            if value.is_ambiguous:
                raise self._needs_setting(value)

    def _needs_setting(self, value: Unreadable) -> NeedsSetting:
        reader = value.reader
        paths = inspection.paths_passed_to(reader, self._source) or inspection.paths_read(self._source)
        subject = " or ".join(sorted(".".join(path) for path in paths)) or "a value"
        if value.is_ambiguous:
            problem = "could be thousands or a fraction"
            advice = (
                f"{reader}(decimal='.') if decimals follow a point, or {reader}(decimal=',') if they follow a comma"
            )
        elif reader == "date":
            problem = "is not a date in a known layout"
            advice = (
                "its layout, as in date('%d/%m/%Y'), or a date to use in its place, as in date | default('2000-01-01')"
            )
        else:
            problem = "is not a number"
            advice = f"the number to use in its place, as in {reader}(0); for a range, write .split('-')[0] | {reader}"
        return NeedsSetting(f"{self._setting}: {subject} {problem}; write {advice}")


class Condition(Template):
    """An expression, with or without its braces, that decides whether a delivery is made."""

    def __init__(self, setting: str, source: str) -> None:
        super().__init__(setting, f"{{% if {inspection.without_braces(source)} %}}yes{{% endif %}}", escaping.TEXT)
        self._has_negation = inspection.has_negation(self._source)

    def holds(self, values: Variables) -> bool:
        """Evaluate the condition.

        Raises `NeedsSetting` if the result could depend on a value that the `int`, `float` or `date` filter cannot
        parse.
        """
        holds = bool(self._run(self._template.render, values, readings := Readings(is_condition=True)))
        for value in readings.unreadable:
            # A comparison with an unreadable value is false. Without a negation, that cannot make the condition true.
            may_matter = not holds or self._has_negation or value.has_default
            if may_matter and (value.is_ambiguous or not value.has_default):
                raise self._needs_setting(value)
        return holds


class _Field(Template):
    """The template for one of a destination's fields. A single expression keeps the type of its result."""

    def __init__(self, setting: str, source: str, extras: Sequence[str] = ()) -> None:
        super().__init__(setting, source, escaping.TEXT, extras)
        self._expression = compile_expression(source)
        self._text_without_answers = _text_without_answers(source, VARIABLES)

    def value(self, values: Variables) -> Any:
        """Render the field's value. Returns None if the form fields that the template reads have no answer."""
        if expression := self._expression:

            def evaluate(names: dict[str, Any]) -> Any:
                return _without_blanks(vars(expression.make_module(names))["value"])

            value = self._run(evaluate, values, readings := Readings(is_condition=False))
            self._refuse_ambiguous(readings)
            if values.mask:
                [paths] = inspection.paths_behind_outputs(self._source)
                value = values.mask.result(value, paths, values.by_name, self._source)
        else:
            value = self.render(values).strip()
        return None if value in ("", self._text_without_answers) else value


class Expression(_Field):
    """An expression, with or without its braces, that reads a value from an API's reply."""

    def __init__(self, setting: str, source: str, extras: Sequence[str]) -> None:
        super().__init__(setting, inspection.as_template(source), extras)

    def _refuse_ambiguous(self, readings: Readings) -> None:
        """Raise `Rejected` if a number's decimal separator was ambiguous.

        Other templates wait for the setting to be fixed, but here that would repeat an API call that was already made.
        """
        if any(value.is_ambiguous for value in readings.unreadable):
            raise self.rejection("a number could be thousands or a fraction; write int(decimal='.')")


class FieldMap:
    """Templates for a destination's fields, by the destination's field names. A field with no answer is left out."""

    def __init__(self, setting: str, table: Mapping[str, object]) -> None:
        self._fields = {
            name: _Field(f"{setting}.{name}", source) if isinstance(source, str) else source
            for name, source in table.items()
        }

    def render(self, values: Variables) -> dict[str, Any]:
        """Render every field, and return field name -> value.

        Each value is a string, a boolean, a number, a list or a dict. A number may be an `exact_json.Number`.
        """
        found = {name: each.value(values) if isinstance(each, _Field) else each for name, each in self._fields.items()}
        return {name: value for name, value in found.items() if value is not None}


class JsonTable:
    """A JSON body that is configured as a TOML table of templates.

    A string that consists of one `{{ expression }}` keeps the type of the expression's value.
    """

    def __init__(self, setting: str, table: Mapping[str, Any] | list[Any], extras: Sequence[str] = ()) -> None:
        self._extras = extras
        self._shape = self._compile(setting, table)

    def render(self, values: Variables) -> str:
        def fill(leaf: Any) -> Any:
            text = leaf.render(values)
            return orjson.Fragment(text) if isinstance(leaf, _WholeValue) else text

        try:
            return orjson.dumps(self._shape, default=fill).decode()
        except orjson.JSONEncodeError as error:
            raise (error.__cause__ or error) from None

    def _compile(self, setting: str, value: Any) -> Any:
        match value:
            case dict():
                return {key: self._compile(f"{setting}.{key}", member) for key, member in value.items()}
            case list():
                return [self._compile(setting, member) for member in value]
            case str() if inspection.is_one_expression(value):
                return _WholeValue(setting, value, escaping.JSON, self._extras)
            case str():
                return Template(setting, value, escaping.TEXT, self._extras)
            case _:
                return value


class _WholeValue(Template):
    """A string in a `JsonTable` that is one expression, and so renders as a JSON value of any type."""


def _without_blanks(value: Any) -> Any:
    """Convert an expression's result to ordinary data, dropping blank values. Return None if nothing is left."""
    match value:
        case Unreadable():  # pass the text on; the connector will parse it or report the field as left out
            value.is_ambiguous = False
            return _without_blanks(value.text)
        case NoAnswer() | None:
            return None
        case str():
            return answer(str(value).strip())
        case dict():
            return {name: each for name in value if (each := _without_blanks(value[name])) is not None} or None
        case Iterable():
            return [each for each in map(_without_blanks, value) if each is not None] or None
        case int() | float():
            return value
        case _:
            raise TypeError


@cache
def _text_without_answers(source: str, variables: tuple[str, ...]) -> str:
    """What the template gives if every field is blank, such as "Seats:" for `Seats: {{ data.seats }}`."""
    if not variables_used(source):
        return ""
    if not inspection.supplies_a_default(source):
        with suppress(Exception):
            return _metered(
                compile_template(source, escaping.TEXT, variables).render, {}, Readings(is_condition=False)
            ).strip()
    literal = inspection.text_around_expressions(source)
    return (literal or "").strip()


def _metered(render: Callable[[dict[str, Any]], T], names: dict[str, Any], readings: Readings) -> T:
    """Run one rendering, with a new budget."""
    budget_token = current_budget.set(Budget(lambda: _input_size(names)))
    readings_token = current_readings.set(readings)
    try:
        return render(names)
    finally:
        current_budget.reset(budget_token)
        current_readings.reset(readings_token)


def _input_size(names: dict[str, Any]) -> int:
    """The bytes of JSON that a template is given: the submission, earlier results and any reply."""
    given = (names.get("posted"), names.get("results"), getattr(names.get("reply"), "json", None))
    return len(as_json(given))
