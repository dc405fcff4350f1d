"""Answers questions about a template from its parsed tree, without rendering it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache

import jinja2
from jinja2 import nodes

# A variable and the constant attributes or items under it. `reply.json['status']` is ("reply", "json", "status").
VariablePath = tuple[str, ...]

_PARSER = jinja2.Environment(keep_trailing_newline=True)


def as_template(expression: str) -> str:
    """Wrap an expression in `{{ }}`, unless it is wrapped already."""
    return f"{{{{ {without_braces(expression)} }}}}"


def without_braces(expression: str) -> str:
    text = expression.strip()
    return text[2:-2] if text.startswith("{{") and text.endswith("}}") else text


@cache
def paths_read(source: str) -> frozenset[VariablePath]:
    """Return every variable path that the template reads, such as ("data", "email").

    A path ends before a method call or a computed index.

    Text that is not a valid template reads nothing; the syntax error is reported when the template is compiled.
    """
    try:
        return frozenset(_paths_under(_PARSER.parse(source)))
    except jinja2.TemplateSyntaxError:
        return frozenset()


def paths_read_in(setting: object) -> frozenset[VariablePath]:
    """Return every variable path that is read by any string in a setting, which may hold nested dicts and lists."""
    match setting:
        case str():
            return paths_read(setting)
        case Mapping():
            return paths_read_in(list(setting.values()))
        case list() | tuple():
            return frozenset().union(*map(paths_read_in, setting))
    return frozenset()


def paths_passed_to(filter_name: str, source: str) -> frozenset[VariablePath]:
    """Return the variable paths in the expressions to which the template applies the filter `filter_name`."""
    uses = (node for node in _PARSER.parse(source).find_all(nodes.Filter) if node.name == filter_name)
    return frozenset(path for node in uses for path in _paths_under(node))


def is_one_expression(source: str) -> bool:
    """Whether the template is a single `{{ expression }}`, with no text around it."""
    try:
        return sole_expression(_PARSER.parse(source)) is not None
    except jinja2.TemplateSyntaxError:
        return False


def sole_expression(tree: nodes.Template) -> nodes.Expr | None:
    match tree.body:
        case [nodes.Output(nodes=[expression])] if not isinstance(expression, nodes.TemplateData):
            return expression
    return None


def supplies_a_default(source: str) -> bool:
    """Whether the template says what to write when a field has no answer."""
    for node in _all_nodes(source):
        match node:
            case nodes.If() | nodes.CondExpr() | nodes.Or() | nodes.Call(node=nodes.Getattr(attr="get")):
                return True
            case nodes.Filter(name="d" | "default" | "int" | "float"):
                if node.args or any(each.key in ("default", "default_value") for each in node.kwargs):
                    return True
    return False


def has_negation(source: str) -> bool:
    """Whether a false comparison in this condition could make the whole condition true."""
    return any(
        isinstance(node, nodes.Not | nodes.CondExpr) or (isinstance(node, nodes.Operand) and node.op in ("ne", "notin"))
        for node in _all_nodes(source)
    )


def is_constant(source: str) -> bool:
    """Whether the template has neither expressions nor statements."""
    return all(isinstance(node, nodes.Output | nodes.TemplateData) for node in _all_nodes(source))


def text_around_expressions(source: str) -> str | None:
    """The literal text of a template such as "Seats: {{ data.seats }}". None if it has statements or is constant."""
    if is_constant(source) or not all(isinstance(node, nodes.Output) for node in _PARSER.parse(source).body):
        return None
    return literal_text(source)


def literal_text(source: str) -> str:
    return "".join(node.data for node in _all_nodes(source) if isinstance(node, nodes.TemplateData))


def text_outside_raw_blocks(source: str) -> str:
    """The template's literal text, with a NUL character in place of everything else."""
    parts, is_raw = [], False
    with suppress(jinja2.TemplateSyntaxError):
        for _, kind, text in _PARSER.lex(source):
            is_raw = kind == "raw_begin" or (is_raw and kind != "raw_end")
            parts.append(text if kind == "data" and not is_raw else "\0")
    return "".join(parts)


def paths_behind_outputs(source: str) -> list[tuple[VariablePath, ...]]:
    """For each `{{ expression }}` in turn, the variable paths that its result may come from.

    A name that `set` or `for` assigns stands for the paths of the assigned expression. Any other name of the template's
    own, such as a macro's argument, stands for every path in the template.
    """
    tree, assigned = _PARSER.parse(source), defaultdict[str, list[nodes.Node]](list)
    for block in tree.find_all((nodes.Assign, nodes.For, nodes.AssignBlock, nodes.With, nodes.Macro, nodes.CallBlock)):
        targets: Sequence[nodes.Node]
        behind: nodes.Node
        match block:
            case nodes.Assign(target=target, node=origin) | nodes.For(target=target, iter=origin):
                targets, behind = [target], origin
            case _:
                targets, behind = [block], tree
        for name in (each for target in targets for each in (target, *target.find_all((nodes.Name, nodes.NSRef)))):
            if isinstance(name, nodes.NSRef) or (isinstance(name, nodes.Name) and name.ctx != "load"):
                assigned[name.name].append(behind)
        if isinstance(block, nodes.For):
            assigned["loop"].append(tree if block.recursive else block.iter)
    for implied in ("varargs", "kwargs"):
        assigned[implied].append(tree)

    def resolved(expression: nodes.Node) -> tuple[VariablePath, ...]:
        paths, followed = list(_paths_under(expression)), set()
        for name, *_ in paths:  # the list grows during the loop
            if name not in followed:
                followed.add(name)
                paths += (path for origin in assigned.get(name, ()) for path in _paths_under(origin))
        return tuple(dict.fromkeys(paths))

    outputs = (node for output in tree.find_all(nodes.Output) for node in output.nodes)
    return [resolved(node) for node in outputs if not isinstance(node, nodes.TemplateData)]


def _all_nodes(source: str) -> Iterator[nodes.Node]:
    return _PARSER.parse(source).find_all(nodes.Node)


def _paths_under(node: nodes.Node) -> Iterator[VariablePath]:
    if path := _path_of(node):
        yield path
        # The default value in `data.get('a', data.b)` reads a path of its own.
        children = [default for call in (node, *node.find_all(nodes.Call)) for default in getattr(call, "args", [])[1:]]
    else:
        children = list(node.iter_child_nodes())
        if isinstance(node, nodes.Call) and isinstance(node.node, nodes.Getattr):
            children[0] = node.node.node  # a method's name is not part of a path
    for child in children:
        yield from _paths_under(child)


def _path_of(node: nodes.Node) -> VariablePath | None:
    match node:
        case nodes.Name(name=name, ctx="load"):
            return (name,)
        case (
            nodes.Getattr(node=parent, attr=name)
            | nodes.Getitem(node=parent, arg=nodes.Const(value=name))
            | nodes.Call(node=nodes.Getattr(node=parent, attr="get"), args=[nodes.Const(value=name), *_])
        ):
            return (*start, str(name)) if (start := _path_of(parent)) else None
    return None
