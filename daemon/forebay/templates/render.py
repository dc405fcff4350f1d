"""Sandboxed templates that escape every value for the place where it lands."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cache, cached_property
from typing import Any, TypeVar

import jinja2
import orjson
from jinja2 import meta, nodes
from jinja2.visitor import NodeTransformer

from forebay.model.answers import answer
from forebay.model.outcomes import Rejected
from forebay.model.submissions import Submission
from forebay.templates import escaping
from forebay.templates.escaping import Landing
from forebay.templates.filters import DICT_METHODS
from forebay.templates.sandbox import Sandbox
from forebay.templates.values import NoAnswer, Unreadable, interpreted

T = TypeVar("T")

VARIABLES = ("id", "key", "form", "received_at", "email", "phone", "data", "posted", "source", "results")
EVERY_FIELD = "{% for name, value in data.items() %}{{ name }}: {{ value }}\n{% endfor %}"

_MARKUP = re.compile(r"</?[A-Za-z][^<>]*>|&#?\w+;")


class Variables:
    """What a template sees. Most requests use none of it, so the fields are parsed only on demand."""

    def __init__(self, submission: Submission, key: str, **extras: Any) -> None:
        self._submission = submission
        self._key = key
        self._extras = extras

    @cached_property
    def by_name(self) -> dict[str, Any]:
        submission = self._submission
        return {
            "id": submission.id,
            "key": self._key,
            "form": submission.form,
            "received_at": submission.received_at.isoformat(),
            "email": submission.email or NoAnswer(was_posted=True),
            "phone": submission.phone or NoAnswer(was_posted=True),
            "data": interpreted(submission.data),
            "posted": submission.data,
            "source": interpreted(submission.source or {}),
            "results": interpreted(submission.results),
            **self._extras,
        }


class Template:
    """`setting` names the template in errors, which never quote a value."""

    def __init__(self, setting: str, source: str, landing: Landing, extras: Sequence[str] = ()) -> None:
        self._setting = setting
        try:
            self._template = _compile(source, landing, tuple(extras))
        except (jinja2.TemplateSyntaxError, ValueError) as error:
            raise ValueError(f"{setting}: {getattr(error, 'message', error)}") from None
        # Rendering is skipped for the many settings that are plain text.
        self.constant: str | None = None if "{" in source else self._template.render()

    def render(self, values: Variables) -> str:
        if self.constant is not None:
            return self.constant
        return self._run(self._template.render, values)

    def _run(self, render: Callable[[dict[str, Any]], T], values: Variables) -> T:
        try:
            return render(values.by_name)
        except escaping.MissingValue:
            raise self.rejection("a value is missing or empty") from None
        except Exception as error:
            raise self.rejection(f"the template raised {type(error).__name__}") from None

    def rejection(self, problem: str) -> Rejected:
        return Rejected(f"{self._setting}: {problem}")


class Condition:
    """An expression, with or without its braces."""

    def __init__(self, setting: str, source: str) -> None:
        expression = source.strip().removeprefix("{{").removesuffix("}}")
        self._template = Template(setting, f"{{% if {expression} %}}yes{{% endif %}}", escaping.TEXT)

    def holds(self, values: Variables) -> bool:
        return bool(self._template.render(values))


class _Field(Template):
    """One of a destination's fields. If it is one expression, it keeps that expression's type."""

    def __init__(self, setting: str, source: str, extras: Sequence[str] = ()) -> None:
        super().__init__(setting, source, escaping.TEXT, extras)
        self._expression = _compile_expression(source)
        self._unanswered = _unanswered(source)

    def value(self, values: Variables) -> Any:
        """None if no answer went into it."""
        if expression := self._expression:
            value = self._run(lambda names: _given(vars(expression.make_module(names))["value"]), values)
        else:
            value = self.render(values).strip()
        return None if value in ("", self._unanswered) else value


class Expression(_Field):
    """With or without its braces."""

    def __init__(self, setting: str, source: str, extras: Sequence[str]) -> None:
        super().__init__(setting, f"{{{{ {source.strip().removeprefix('{{').removesuffix('}}')} }}}}", extras)


class FieldMap:
    """A destination's fields, by its names for them. One that no answer went into is left out."""

    def __init__(self, setting: str, table: Mapping[str, object]) -> None:
        self._fields = {
            name: _Field(f"{setting}.{name}", source) if isinstance(source, str) else source
            for name, source in table.items()
        }

    def render(self, values: Variables) -> dict[str, Any]:
        """Each is text, a boolean, a number, a list or a dict. A number may be an `exact_json.Number`."""
        found = {name: each.value(values) if isinstance(each, _Field) else each for name, each in self._fields.items()}
        return {name: value for name, value in found.items() if value is not None}


class JsonTable:
    """A TOML table as a JSON template. A string that is one `{{ expression }}` keeps the value's type."""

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
            case str() if re.fullmatch(r"\{\{(?:(?!\}\}).)*\}\}", value):
                return _WholeValue(setting, value, escaping.JSON, self._extras)
            case str():
                return Template(setting, value, escaping.TEXT, self._extras)
            case _:
                return value


class _WholeValue(Template):
    pass


def _given(value: Any) -> Any:
    """What an expression gave, as ordinary data without its blanks. None if that leaves nothing."""
    match value:
        case Unreadable():  # the connector may yet read it, or else will say that it was left out
            return _given(value.text)
        case NoAnswer() | None:
            return None
        case str():
            return answer(str(value).strip())
        case dict():
            return {name: each for name in value if (each := _given(value[name])) is not None} or None
        case Iterable():
            return [each for each in map(_given, value) if each is not None] or None
        case int() | float():
            return value
        case _:
            raise TypeError


@cache
def _sandbox(is_markup: bool) -> Sandbox:
    return Sandbox(autoescape=is_markup)


@cache  # most destinations share most of their templates
def _compile(source: str, landing: Landing, extras: tuple[str, ...]) -> jinja2.Template:
    sandbox = _sandbox(landing.is_markup)
    tree, known = _parse(sandbox, source), (*VARIABLES, *extras)
    for name in sorted(meta.find_undeclared_variables(tree).difference(known)):
        raise ValueError(f'"{name}" is not one of {", ".join(known)}; a field is written data.{name}')
    if landing.is_markup:
        _trust_own_markup(tree)
    _escape_outputs(sandbox, tree, landing)
    return sandbox.from_string(tree.set_environment(sandbox))  # type: ignore[arg-type]


@cache
def _compile_expression(source: str) -> jinja2.Template | None:
    """If the source is one `{{ expression }}`, a template that sets `value` to it."""
    sandbox = _sandbox(False)
    match _parse(sandbox, source.strip()).body:
        case [nodes.Output(nodes=[expression])] if not isinstance(expression, nodes.TemplateData):
            tree = nodes.Template([nodes.Assign(nodes.Name("value", "store"), expression, lineno=1)], lineno=1)
            return sandbox.from_string(tree.set_environment(sandbox))  # type: ignore[arg-type]
    return None


@cache
def _unanswered(source: str) -> str:
    """What the source gives when nothing is answered, such as "Seats:", unless it says itself what to give then."""
    tree = _sandbox(False).parse(source)
    if not meta.find_undeclared_variables(tree):
        return ""
    has_fallback = any(tree.find_all((nodes.If, nodes.CondExpr, nodes.Or))) or re.search(
        r"\|\s*(d|default|int|float)\s*\(|\.get\(", source
    )
    if not has_fallback:
        with suppress(Exception):
            return _compile(source, escaping.TEXT, ()).render().strip()
    return re.sub(r"\{\{.*?\}\}", "", source, flags=re.DOTALL).strip()


class _ForAnswers(NodeTransformer):
    """Rewrites what Jinja would do without asking the sandbox."""

    def visit_Call(self, node: nodes.Call) -> nodes.Node:
        self.generic_visit(node)
        if isinstance(method := node.node, nodes.Getattr) and method.attr in DICT_METHODS:
            return _filter(method.node, f"dict_{method.attr}", *node.args)
        return node

    def visit_Compare(self, node: nodes.Compare) -> nodes.Node:
        self.generic_visit(node)
        if len(node.ops) > 1 or (operand := node.ops[0]).op not in ("in", "notin"):
            return node
        is_in = _filter(node.expr, "is_in", operand.expr)
        return is_in if operand.op == "in" else nodes.Not(is_in, lineno=node.lineno)

    def visit_Assign(self, node: nodes.Assign) -> nodes.Node:
        self.generic_visit(node)
        if isinstance(node.target, nodes.Tuple):
            node.node = _filter(node.node, "padded", nodes.Const(len(node.target.items)))
        return node

    def visit_For(self, node: nodes.For) -> nodes.Node:
        self.generic_visit(node)
        node.iter = _filter(node.iter, "each_answer")
        return node


def _parse(sandbox: Sandbox, source: str) -> nodes.Template:
    tree = sandbox.parse(source)
    _ForAnswers().visit(tree)
    return tree.set_environment(sandbox)  # type: ignore[return-value]


def _trust_own_markup(tree: nodes.Template) -> None:
    """The `<br>` in `replace('\\n', '<br>')`, `join('<br>')` or `'<br>' | safe` is the operator's own."""

    def trusted(node: nodes.Expr) -> nodes.Expr:
        is_markup = isinstance(node, nodes.Const) and _MARKUP.search(str(node.value))
        return nodes.MarkSafe(node, lineno=node.lineno) if is_markup else node

    for node in list(tree.find_all((nodes.Filter, nodes.Call))):
        match node:
            case nodes.Filter(name="replace" | "join") | nodes.Call(node=nodes.Getattr(attr="replace")):
                first = 0 if isinstance(node, nodes.Filter) and node.name == "join" else 1
                node.args[first:] = map(trusted, node.args[first:])
            case nodes.Filter(name="safe", node=nodes.Const() as text):
                node.node = trusted(text)
            case nodes.Call(node=nodes.Getattr(attr="join") as method):
                method.node = trusted(method.node)


def _escape_outputs(sandbox: Sandbox, tree: nodes.Template, landing: Landing) -> None:
    """Wrap each `{{ expression }}` in the filter for its position."""
    texts = [node.data for node in tree.find_all(nodes.TemplateData)]
    in_string, in_name = False, any("<" in text for text in texts) and texts[-1].rstrip().endswith(">")
    for output in tree.find_all(nodes.Output):
        for index, node in enumerate(output.nodes):
            if isinstance(node, nodes.TemplateData):
                in_string ^= re.sub(r"\\.", "", node.data).count('"') % 2 == 1
                in_name &= "<" not in node.data
                node.data = landing.literal(node.data)
                continue
            escape = (in_string and landing.escape_in_string) or (in_name and landing.escape_in_name)
            if not escape and isinstance(node, nodes.Filter) and node.name in landing.redundant and node.node:
                node = node.node
            escape = escape or landing.escape
            sandbox.filters[name := f"escape_{id(escape)}"] = escape
            output.nodes[index] = _filter(node, name)


def _filter(node: nodes.Node, name: str, *arguments: nodes.Expr) -> nodes.Filter:
    return nodes.Filter(node, name, list(arguments), [], None, None, lineno=node.lineno)
