"""How an operation is declared. Its command, its management route and its console button are derived from that.

To add an operation, write one function in a module under `actions/`:

    @operation(Role.OPERATOR, command="pause", route="POST /integrations/{name}/pause", audit=Audit("paused", "{name}"))
    async def pause(context: Context, name: IntegrationName, dry_run: DryRun = False) -> Result:
        '''The summary, for `--help` and the OpenAPI description.'''

The parameters after `context` are the arguments that a user gives; `arguments.py` has their usual types. Keyword-only
parameters are not shown to users, and are for the calling code.
"""

import functools
import importlib
import inspect
import pkgutil
from collections.abc import AsyncIterator, Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, ParamSpec, TypeVar

from forebay.model.errors import ConfigError
from forebay.operations import actions
from forebay.operations.context import Action, Audit, Context, Role, requires

P = ParamSpec("P")
T = TypeVar("T")


class BadArguments(ConfigError):
    """The arguments are each valid, but not together. Nothing was done."""


class Table(NamedTuple):
    headings: Sequence[str]
    rows: Sequence[Sequence[object]]


class Result(dict[str, Any]):
    """An operation's JSON report, with the summary text that the command line and the console show for it.

    An operation may instead return a dataclass with a `summary()` method, or plain data, which is shown as JSON.
    """

    def __init__(
        self,
        report: Mapping[str, Any],
        summary: str = "",
        *,
        table: Table | None = None,
        problem: str = "",
        page: str = "",
        is_partial: bool = False,
    ) -> None:
        super().__init__(report)
        self._summary = summary
        self.table = table  # printed below the summary
        self.problem = problem  # replaces the summary if the work is incomplete; the command then exits 1
        self.page = page  # the path of a console page with more details
        self.is_partial = is_partial  # the console shows the summary as a warning

    def summary(self) -> str:
        return self._summary


class Listing(NamedTuple):
    """Declares that an operation returns a list of rows, newest first, and takes a `limit`."""

    name: str  # the key that holds the rows in the API's reply
    columns: Sequence[str] = ()
    if_empty: str = ""


class Download:
    """A result that the API streams as a file."""

    content_type: str

    def body(self) -> AsyncIterator[bytes]:
        raise NotImplementedError


class Cli:
    """In a parameter's `Annotated` type: settings for its `click.Option`, where they cannot be derived.

    `positional=True` makes it a `click.Argument`.
    """

    def __init__(self, *flags: str, **settings: Any) -> None:
        self.flags = flags
        self.settings = settings


class BuiltFrom(NamedTuple):
    """A marker in a parameter's `Annotated` type.

    The user gives the parameters of `build`, and its result becomes the value of the marked parameter.
    """

    build: Callable[..., object]


@dataclass(frozen=True)
class Operation:
    run: Action[..., Any]
    role: Role
    scoped: bool
    command: str | None
    route: str | None
    operation_id: str | None
    button: bool
    listing: Listing | None

    @property
    def help(self) -> str:
        return inspect.getdoc(self.run) or ""

    @property
    def method(self) -> str:
        return str(self.route).split()[0]

    @property
    def path(self) -> str:
        return str(self.route).split()[1]

    @property
    def parameters(self) -> list[inspect.Parameter]:
        """The arguments that a user gives."""
        parameters = []
        for each in _parameters(self.run)[1:]:
            parameters += _parameters(build) if (build := _builder(each)) else [each]
        return parameters

    def keywords(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """Turns a user's arguments into the function's keyword arguments."""
        keywords = dict(arguments)
        for each in _parameters(self.run):
            if build := _builder(each):
                parts = {part.name: keywords.pop(part.name) for part in _parameters(build) if part.name in keywords}
                keywords[each.name] = build(**parts)
        return keywords


_DECLARED: dict[Callable[..., Any], Operation] = {}


def operation(
    role: Role,
    *,
    scoped: bool = False,
    command: str | None = None,
    route: str | None = None,
    operation_id: str | None = None,
    button: bool = False,
    audit: Audit | None = None,
    listing: Listing | None = None,
) -> Callable[[Action[P, T]], Action[P, T]]:
    """Declares an operation, which only an actor with `role` or a higher one may run.

    scoped: whether it keeps to the forms of an actor who is limited to some. If not, such an actor is refused. See
        `requires`.
    command: its name on the command line, such as "pause" or "schedule run". Leave it out if the command is written by
        hand in `cli/commands/`.
    route: its method and path under `/v1/admin`. A name in braces is an argument.
    operation_id: its name in the OpenAPI description. The default is the function's name.
    button: whether the console also serves `route`, for a button.
    audit: the entry that `Context.record` writes. Its texts are formatted with the call's arguments.
    """

    def declare(function: Action[P, T]) -> Action[P, T]:
        signature = inspect.signature(function)

        @requires(role, scoped=scoped)
        @functools.wraps(function)
        async def run(context: Context, /, *args: P.args, **kwargs: P.kwargs) -> T:
            call = signature.bind(context, *args, **kwargs)
            call.apply_defaults()
            return await function(replace(context, entry=audit, arguments=call.arguments), *args, **kwargs)

        _DECLARED[run] = Operation(run, role, scoped, command, route, operation_id, button, listing)
        return run

    return declare


def declaration_of(function: Callable[..., Any]) -> Operation:
    return _DECLARED[function]


def operations() -> Iterator[Operation]:
    """Yield every declared operation.

    Modules are imported one at a time, so a command that stops at its own operation does not load the rest.
    """
    for module in pkgutil.iter_modules(actions.__path__, f"{actions.__name__}."):
        importlib.import_module(module.name)
        yield from [each for each in _DECLARED.values() if each.run.__module__ == module.name]


def _parameters(function: Callable[..., Any]) -> list[inspect.Parameter]:
    return [each for each in inspect.signature(function).parameters.values() if each.kind is not each.KEYWORD_ONLY]


def _builder(parameter: inspect.Parameter) -> Callable[..., object] | None:
    markers = getattr(parameter.annotation, "__metadata__", ())
    return next((each.build for each in markers if isinstance(each, BuiltFrom)), None)
