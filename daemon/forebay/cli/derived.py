"""Derives commands, and the options of hand-written commands, from operations' declarations."""

import functools
import inspect
from collections.abc import Callable, Collection, Iterator, Sequence
from enum import EnumType
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

import click
from pydantic.fields import FieldInfo

from forebay.cli.group import StrictGroup
from forebay.cli.output import print_newest, print_outcome
from forebay.cli.running import config_option, json_option, operate
from forebay.operations.declaration import Cli, Operation, declaration_of, operations

Callback = Callable[..., None]


class OperationCommand(click.Command):
    """A command that runs a declared operation."""

    def __init__(self, *args: Any, operation: Operation, **settings: Any) -> None:
        super().__init__(*args, **settings)
        self.operation = operation


def derived_names() -> set[str]:
    return {each.command.split()[0] for each in operations() if each.command}


def derived_command(name: str) -> click.Command | None:
    """Build the command called `name` from the operations' declarations. Returns None if there is no such command.

    Operations with two-word names, like "schedule run", form a command group, whose help is their module's docstring.
    """
    group = StrictGroup(name)
    for each in operations():
        if each.command == name:
            return _command(name, each)
        if each.command and each.command.startswith(f"{name} "):
            group.add_command(_command(each.command.split()[1], each))
            group.help = inspect.getdoc(inspect.getmodule(each.run))
    return group if group.commands else None


def _command(name: str, operation: Operation) -> click.Command:
    @command_for(operation.run, name)
    @config_option
    @json_option
    def command(config_path: Path, as_json: bool, **arguments: Any) -> None:
        if listing := operation.listing:
            limit = arguments["limit"]
            rows = operate(config_path, functools.partial(operation.run, **arguments | {"limit": limit + 1}))
            print_newest(rows, limit, listing.columns, listing.if_empty, as_json)
        else:
            print_outcome(operate(config_path, functools.partial(operation.run, **arguments)), as_json)

    return command


def command_for(
    function: Callable[..., Any], name: str | None = None, *, without: Collection[str] = ()
) -> Callable[[Callback], click.Command]:
    """Like `click.command`, but adds an operation's help and its options, except the parameters in `without`.

    The callback gets the operation's keyword arguments and its own options. Its docstring is added to the help.
    """
    operation = declaration_of(function)
    parameters = [each for each in operation.parameters if each.name not in without]

    def decorate(callback: Callback) -> click.Command:
        @functools.wraps(callback)
        def with_keywords(**given: Any) -> None:
            # Click gives an empty tuple for a repeatable option that was not used.
            defaults = {each.name: each.default for each in parameters if given[each.name] == ()}
            callback(**operation.keywords(given | defaults))

        help_text = f"{operation.help}\n\n{inspect.getdoc(callback) or ''}".strip()
        params = list(map(_click_parameter, parameters))
        return click.command(name, OperationCommand, operation=operation, help=help_text, params=params)(with_keywords)

    return decorate


def _click_parameter(parameter: inspect.Parameter) -> click.Parameter:
    parts, field = list(_parts(parameter.annotation)), FieldInfo.from_annotation(parameter.annotation)
    markers = [each for each in reversed(parts) if isinstance(each, Cli)]
    is_repeatable, is_required = list in parts or Sequence in parts, parameter.default is parameter.empty
    settings: dict[str, Any] = {"required": is_required, "help": field.description}
    if not is_required and parameter.default not in (None, ()):
        settings["default"] = parameter.default
    if int in parts:
        settings["type"] = click.IntRange(next((each.ge for each in field.metadata if hasattr(each, "ge")), None))
    for marker in markers:
        settings |= marker.settings
    if choices := settings.pop("choices", None) or [each for each in parts if isinstance(each, str)]:
        settings["type"] = click.Choice(choices)
    if settings.pop("positional", False):
        del settings["help"]
        return click.Argument([parameter.name], nargs=-1 if is_repeatable else 1, **settings)
    is_flag = bool in parts or "flag_value" in settings
    flags = [flag for each in markers for flag in each.flags] or [
        f"--{field.alias or parameter.name}".replace("_", "-")
    ]
    settings |= {"is_flag": True} if is_flag else {"multiple": is_repeatable, "show_default": True}
    return click.Option([*flags, parameter.name], **settings)


def _parts(annotation: Any) -> Iterator[Any]:
    """Flattens a type into its classes, its `Annotated` markers and its allowed strings, outermost markers first."""
    origin, members = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        yield from reversed(members[1:])
        yield from _parts(members[0])
    elif origin is Literal:
        yield from members
    elif isinstance(annotation, EnumType):
        yield from map(str, annotation)
    else:
        yield origin or annotation
        for member in members:
            yield from _parts(member)
