"""Options that several commands take."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from forebay.operations.arguments import duration, identifier, moment

__all__ = ["config_option", "dry_run_option", "duration", "identifier", "json_option", "moment", "person_options"]

config_option = click.option(
    "--config",
    "-c",
    "config_path",
    type=click.Path(dir_okay=False, path_type=Path),
    envvar="FOREBAY_CONFIG",
    default="config.toml",
    show_default=True,
    show_envvar=True,
    help="The configuration file.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
dry_run_option = click.option("--dry-run", is_flag=True, help="Report what would be done, and change nothing.")


def person_options(command: Callable[..., None]) -> Callable[..., None]:
    """Passes `who`, and `by_id` if that is a submission's id."""

    @click.argument("who", metavar="[ADDRESS|PHONE]", required=False)
    @click.option("--id", "submission_id", type=identifier, help="Instead, the one submission with this id.")
    @functools.wraps(command)
    def with_person(who: str | None, submission_id: str | None, **others: Any) -> None:
        if (who is None) == (submission_id is None):
            raise click.UsageError("give an e-mail address, a phone number, or --id")
        command(who=submission_id or who, by_id=who is None, **others)

    return with_person
