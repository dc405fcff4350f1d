"""Finds mistakes in a template that Jinja accepts, and that would otherwise show only in what is delivered."""

import difflib
import re
from collections.abc import Collection, Iterable, Iterator
from typing import NamedTuple

import jinja2
from jinja2 import nodes
from markupsafe import Markup

from forebay.templates.inspection import paths_read, text_outside_raw_blocks

_SUBMITTED = ("data", "posted", "source", "email", "phone", "form", "id", "key", "received_at", "results")
_METHODS = {name for kind in (Markup, bytes, int, float, list, dict) for name in dir(kind) if name[0] != "_"}
_SOURCE_PARTS = ("page", "ip", "browser", "form_name")
_RESULT_PARTS = ("id", "url", "json")

# Filter -> the position of the argument that names a test.
_TAKES_A_TEST = {"select": 0, "reject": 0, "selectattr": 1, "rejectattr": 1}

_FIELD = r"""(?:data|posted|source|results)(?:\.\w+|\[(?:'[^']*'|"[^"]*")\])+"""
_VARIABLE = r"(?:email|phone|id|key|form|received_at|unsubscribe_url)"
_METHOD_CALL = rf"\.(?:{'|'.join(sorted(_METHODS))})\([^(){{}}]*\)(?:\[[-\d:]+\])?"
_REST = rf"(?:{_METHOD_CALL})*(?:\s*\|\s*\w[^{{}};]*| or [^{{}};]+)?"
_IN_SINGLE_BRACES = re.compile(rf"\{{(?P<space>\s*)(?:(?P<field>{_FIELD})|{_VARIABLE}){_REST}\s*\}}")
_NESTED_BRACES = re.compile(r"\{[^}]*\{")


def unknown_names(sandbox: jinja2.Environment, source: str) -> Iterator[str]:
    """Describe each filter, test, method or attribute in the template that does not exist.

    Jinja reports an unknown filter or test in a condition only when the condition is evaluated.
    """
    for node in sandbox.parse(source).find_all((nodes.Filter, nodes.Test, nodes.Call)):
        match node:
            case nodes.Filter(name=name, args=arguments):
                yield from _unless_known("filter", name, sandbox.filters)
                at, named = _TAKES_A_TEST.get(name, 0), name == "map" or name in _TAKES_A_TEST
                if named and arguments[at:] and isinstance(argument := arguments[at], nodes.Const):
                    kind, known = ("filter", sandbox.filters) if name == "map" else ("test", sandbox.tests)
                    yield from _unless_known(kind, str(argument.value), known)
            case nodes.Test(name=name):
                yield from _unless_known("test", name, sandbox.tests)
            case nodes.Call(node=nodes.Getattr(node=receiver, attr=name)) if _is_submitted(receiver) and name[0] != "_":
                yield from _unless_known("method", name, _METHODS)
    own = {name.name for name in sandbox.parse(source).find_all(nodes.Name) if name.ctx != "load"}
    for variable, *parts in sorted(paths_read(source)):
        if variable == "source" and parts and variable not in own:
            yield from _unless_known("part of source", parts[0], _SOURCE_PARTS)
        elif variable == "results" and parts[1:] and variable not in own:
            yield from _unless_known("part of a result", parts[1], _RESULT_PARTS)


def _is_submitted(node: nodes.Node | None) -> bool:
    """Whether the expression is a submitted value, or is derived from one by filters, methods or indexes."""
    while isinstance(node, nodes.Getattr | nodes.Getitem | nodes.Call | nodes.Filter):
        node = node.node
    return isinstance(node, nodes.Name) and node.name in _SUBMITTED


def _unless_known(kind: str, name: str, known: Collection[str]) -> Iterator[str]:
    if name not in known:
        close = difflib.get_close_matches(name, known, n=1)
        yield f'there is no {kind} named "{name}"' + (f'; did you mean "{close[0]}"?' if close else "")


class Unrendered(NamedTuple):
    """Literal text that looks as if it was meant to be an expression."""

    text: str
    is_certain: bool

    def __str__(self) -> str:
        return (
            f"{self.text} would be sent as it is written; write {{{{ {self.text.strip('{} ')} }}}}, "
            "or put the text between {% raw %} and {% endraw %}"
        )


def unrendered_expressions(source: str, *, receiver_has_placeholders: bool) -> Iterable[Unrendered]:
    """Find expressions that have single braces, or none.

    Some APIs fill in placeholders such as `{data.name}` themselves, and a GraphQL query may hold `{ id }`. So only text
    that can have no such purpose is certain to be a mistake.
    """
    if re.fullmatch(_FIELD, source.strip()):
        yield Unrendered(source.strip(), is_certain=False)  # it could also be a name such as data.csv
    text = text_outside_raw_blocks(source)
    for found in _IN_SINGLE_BRACES.finditer(text):
        if found[0] == source.strip():
            yield Unrendered(found[0], is_certain=True)
        elif found["field"]:
            yield Unrendered(found[0], is_certain=bool(found["space"]) or not receiver_has_placeholders)
        elif not _NESTED_BRACES.search(text):
            yield Unrendered(found[0], is_certain=False)
