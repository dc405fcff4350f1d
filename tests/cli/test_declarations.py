"""Commands and routes are derived from each operation's one declaration."""

import subprocess
import sys
from datetime import UTC, datetime
from typing import Annotated

import click
import pytest
from click.testing import CliRunner
from pydantic import Field, ValidationError

from forebay.api.management import arguments_model
from forebay.cli import main
from forebay.cli.derived import command_for
from forebay.ledger.submissions.selection import Selection
from forebay.operations.arguments import DryRun, Filters, Name
from forebay.operations.context import Context, Role
from forebay.operations.declaration import declaration_of, operation
from tests.harness.site import one_hook

ID = "01890a5d-ac96-774b-bcce-b302099a8057"


@operation(Role.OPERATOR)
async def tidy(
    context: Context,
    destination: Name,
    selection: Filters,
    keep_newest: Annotated[int, Field(ge=1, description="How many to keep.")] = 5,
    dry_run: DryRun = False,
):
    """Tidy a destination."""


def test_a_command_and_a_request_give_an_operation_the_same_arguments():
    from_shell = {}
    command = command_for(tidy, "tidy")(lambda **arguments: from_shell.update(arguments))
    CliRunner().invoke(command, f"crm --id {ID} --form a --form b --since 2027-01-31T09:00 --dry-run")
    model = arguments_model(declaration := declaration_of(tidy))
    body = {"name": "crm", "ids": [ID], "forms": ["a", "b"], "since": "2027-01-31T09:00:00Z", "dry_run": True}
    from_api = declaration.keywords(dict(model.model_validate(body)))

    since, others = datetime(2027, 1, 31, 9, tzinfo=UTC), {"destination": "crm", "keep_newest": 5, "dry_run": True}
    assert from_shell == others | {"selection": Selection((ID,), ("a", "b"), since=since)}
    assert from_api == others | {"selection": Selection([ID], ["a", "b"], since=since)}
    assert CliRunner().invoke(command, "crm --keep-newest 0").exit_code == 2
    with pytest.raises(ValidationError, match="keep_newest"):
        model.model_validate(body | {"keep_newest": 0})
    help_text = CliRunner().invoke(command, "--help").output
    assert "Tidy a destination." in help_text
    assert "How many to keep." in help_text


def commands(group, *path):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        yield from commands(command, *path, name) if isinstance(command, click.Group) else [((*path, name), command)]


def test_no_option_of_any_command_silently_keeps_its_last_value():
    single = [
        (path, option.opts[0])
        for path, command in commands(main)
        for option in command.params
        if isinstance(option, click.Option) and not (option.is_flag or option.multiple)
    ]
    assert {(("replay",), "--batch"), (("schedule", "run"), "--config"), (("import",), "--form")} <= set(single)
    for path, flag in single:
        with pytest.raises(click.UsageError, match=f"{flag} takes one value, but was given 2 times"):
            group, arguments = main, [*path, flag, "a", f"{flag}=b"]
            while isinstance(group, click.Group):
                _, group, arguments = group.resolve_command(click.Context(group), arguments)


async def test_a_command_with_an_ambiguous_or_misspelt_filter_changes_nothing(site, api):
    await site.start(one_hook(api))
    await site.cli("pause", "acme")
    lead = await site.post({"n": "1"})

    assert "given 2 times" in (await site.cli("cancel", "--since", "1s", "--since", "1d", code=2)).err
    for command in ("cancel", "replay", "resend"):
        assert 'did you mean "contact"' in (await site.cli(command, "hook", "--form", "contcat", code=2)).err
    assert "given twice" in (await site.cli("edit", lead, "n=2", "n=3", code=2)).err
    assert "given twice" in (await site.cli("edit", lead, "n=2", "--remove", "n", code=2)).err

    await site.cli("resume", "acme")
    assert await site.settled() == {"delivered": 1}
    assert api.calls[0].json()["data"] == {"n": "1"}


@pytest.mark.parametrize("command", ["status", "show", "audit"])
def test_common_commands_start_without_the_daemons_libraries(command):
    code = f"import sys; from forebay.cli import main; main.get_command(None, {command!r}); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert {"aiohttp", "aio_pika", "structlog"} & set(loaded) == set()
