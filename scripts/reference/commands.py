"""The command reference, from the commands' help texts."""

import inspect
from collections.abc import Iterator

import click

from forebay.cli import main
from forebay.cli.derived import OperationCommand
from scripts.reference.markdown import alternatives, link_to_heading, page, table

_INTRODUCTION = """\
This page lists every `forebay` command with its options, as `forebay COMMAND --help` does.
[The command line](command-line.md) explains exit codes, filters, and how the commands that repair deliveries behave.

A command's *role* is the lowest [role](../guides/access.md) that may do the same in the console or the management API.
On the command line, anyone who can read the configuration file acts as an administrator."""


def commands_page() -> str:
    commands = list(_subcommands(click.Context(main, info_name="forebay")))
    index = [
        (link_to_heading(each.command_path, f"`{each.info_name}`"), each.command.get_short_help_str(limit=200))
        for each in commands
    ]
    blocks = [block for each in commands for block in _section(each, "##")]
    return page("Commands", "the commands' help texts", [_INTRODUCTION, table(("Command", "Purpose"), index), *blocks])


def _subcommands(context: click.Context) -> Iterator[click.Context]:
    if isinstance(group := context.command, click.Group):
        for name in group.list_commands(context):
            if command := group.get_command(context, name):
                yield click.Context(command, context, name)


def _section(context: click.Context, level: str) -> Iterator[str]:
    command = context.command
    yield f"{level} {context.command_path}"
    yield f"```text\n{' '.join([context.command_path, *command.collect_usage_pieces(context)])}\n```"
    yield inspect.cleandoc(command.help or "")
    if isinstance(command, OperationCommand) and command.operation.route:
        yield f"Role: `{command.operation.role.name.lower()}`."
    if options := [each for each in command.params if isinstance(each, click.Option) and not each.hidden]:
        yield table(("Option", "Meaning"), (_option_row(each, context) for each in options))
    for each in _subcommands(context):
        yield from _section(each, f"{level}#")


def _option_row(option: click.Option, context: click.Context) -> tuple[str, str]:
    usage, notes = ", ".join([*option.opts, *option.secondary_opts]), [option.help or ""]
    if isinstance(option.type, click.Choice):
        usage += " VALUE"
        notes.append(f"The value is {alternatives([f'`{each}`' for each in option.type.choices])}.")
    elif not option.is_flag:
        usage += " " + option.make_metavar(context).replace("INTEGER RANGE", "N")
    if option.multiple:
        notes.append("It may be repeated.")
    extra = option.get_help_extra(context)
    if isinstance(option.type, click.IntRange) and option.type.max:
        notes.append(f"Range: {option.type.min} to {option.type.max}.")
    if "default" in extra:
        notes.append(f"Default: `{extra['default']}`.")
    notes += [f"Environment variable: `{name}`." for name in extra.get("envvars", ())]
    if option.required:
        notes.append("It is required.")
    return f"`{usage}`", " ".join(filter(None, notes))
