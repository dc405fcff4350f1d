"""Compiles template source, after rewriting its tree for escaping, missing answers and the rendering limit."""

import re
from collections.abc import Callable
from functools import cache

import jinja2
from jinja2 import meta, nodes
from jinja2.visitor import NodeTransformer

from forebay.templates import limit
from forebay.templates.escaping import Escape, Landing
from forebay.templates.filters import DICT_METHODS
from forebay.templates.inspection import paths_behind_outputs, paths_read, sole_expression
from forebay.templates.mistakes import unknown_names
from forebay.templates.sandbox import Sandbox

_MARKUP = re.compile(r"</?[A-Za-z][^<>]*>|&#?\w+;")
_REPEATED = (nodes.For, nodes.Macro, nodes.CallBlock)


@cache
def _sandbox(is_markup: bool) -> Sandbox:
    return Sandbox(autoescape=is_markup)


@cache  # cached, because destinations often have identical templates
def compile_template(
    source: str, landing: Landing, variables: tuple[str, ...], *, masked: bool = False
) -> jinja2.Template:
    """Compile a template. The `masked` version is for previews; see `masking`."""
    sandbox = _sandbox(landing.is_markup)
    for problem in unknown_names(sandbox, source):
        raise ValueError(problem)
    tree = _parse(sandbox, source)
    for name in sorted(meta.find_undeclared_variables(tree).difference(variables)):
        raise ValueError(f'"{name}" is not one of {", ".join(variables)}; a field is written data.{name}')
    if landing.is_markup:
        _trust_own_markup(tree)
    _escape_outputs(sandbox, tree, landing, _masking(source) if masked else lambda node: node)
    if masked:
        _mask_filter_blocks(tree, source)
    _meter_repeated_text(tree)
    return sandbox.from_string(tree.set_environment(sandbox))  # type: ignore[arg-type]


@cache
def compile_expression(source: str) -> jinja2.Template | None:
    """If the source is one `{{ expression }}`, return a template that assigns the expression to `value`."""
    sandbox = _sandbox(False)
    if (expression := sole_expression(_parse(sandbox, source.strip()))) is None:
        return None
    tree = nodes.Template([nodes.Assign(nodes.Name("value", "store"), expression, lineno=1)], lineno=1)
    return sandbox.from_string(tree.set_environment(sandbox))  # type: ignore[arg-type]


def variables_used(source: str) -> set[str]:
    """Return the names of the variables that a template reads. Raises `jinja2.TemplateSyntaxError` if it is invalid."""
    return meta.find_undeclared_variables(_parse(_sandbox(False), source))


class _Rewriter(NodeTransformer):
    """Rewrites a template so that operations which Jinja runs outside the sandbox go through Forebay's filters."""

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

    def visit_Or(self, node: nodes.Or) -> nodes.Node:
        self.generic_visit(node)
        if isinstance(node.left, nodes.Filter):
            node.left = _filter(node.left, "mark_default")
        return node

    def visit_Filter(self, node: nodes.Filter) -> nodes.Node:
        for option in node.kwargs:
            if (
                option.key == "decimal"
                and isinstance(option.value, nodes.Const)
                and option.value.value not in (".", ",")
            ):
                raise ValueError("decimal is '.' or ','")
        return self.generic_visit(node)

    def _metered(self, node: nodes.Expr) -> nodes.Node:
        """Make a sum, concatenation or literal collection count against the rendering budget, unless it is constant."""
        self.generic_visit(node)
        reads_a_variable = any(name.ctx == "load" for name in node.find_all(nodes.Name))
        return _filter(node, "paid_for") if reads_a_variable else node

    visit_Add = visit_Concat = visit_Dict = visit_List = visit_Tuple = _metered


def _parse(sandbox: Sandbox, source: str) -> nodes.Template:
    tree = sandbox.parse(source)
    _Rewriter().visit(tree)
    return tree.set_environment(sandbox)  # type: ignore[return-value]


def _trust_own_markup(tree: nodes.Template) -> None:
    """Keep markup that the template's author wrote, such as the `<br>` in `join('<br>')`, from being escaped."""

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


def _masking(source: str) -> Callable[[nodes.Expr], nodes.Expr]:
    """Return a function that wraps each of the template's outputs, in turn, in the filter that masks its result."""
    paths = iter(paths_behind_outputs(source))
    return lambda node: _filter(node, "masked", nodes.Const(next(paths)), nodes.Const(source))


def _mask_filter_blocks(tree: nodes.Template, source: str) -> None:
    """Mask the whole result of a block such as `{% filter replace('x', data.name) %}`, whose filter adds a value."""
    for block in list(tree.find_all(nodes.FilterBlock)):
        if block.filter.find(nodes.Name):
            paths = nodes.Const(tuple(sorted(paths_read(source))))
            block.filter = _filter(block.filter, "masked", paths, nodes.Const(source))


def _escape_outputs(
    sandbox: Sandbox, tree: nodes.Template, landing: Landing, mask: Callable[[nodes.Expr], nodes.Expr]
) -> None:
    """Wrap each `{{ expression }}` in the escaping filter that its position in the text needs."""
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
            sandbox.filters[name := f"escape_{id(escape)}"] = _metered_escape(escape)
            output.nodes[index] = _filter(mask(node), name)


def _metered_escape(escape: Escape) -> Escape:
    def metered(value: object) -> str:
        limit.spend(len(text := escape(value)))
        return text

    return metered


def _meter_repeated_text(tree: nodes.Template) -> None:
    """Make the literal text in a loop or macro count against the rendering budget each time that it is written."""
    outputs = {id(output): output for block in tree.find_all(_REPEATED) for output in block.find_all(nodes.Output)}
    for output in outputs.values():
        if size := sum(len(node.data) for node in output.nodes if isinstance(node, nodes.TemplateData)):
            output.nodes.append(_filter(nodes.Const(size, lineno=output.lineno), "pay_for_text"))


def _filter(node: nodes.Node, name: str, *arguments: nodes.Expr) -> nodes.Filter:
    return nodes.Filter(node, name, list(arguments), [], None, None, lineno=node.lineno)
