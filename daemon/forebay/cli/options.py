"""Options that several commands take."""

import functools
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any
from uuid import UUID

import click

from forebay.config.units import parse_duration
from forebay.ledger.submissions.selection import Selection
from forebay.model.addresses import address_in
from forebay.model.contacts import is_address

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
limit_option = click.option("--limit", type=click.IntRange(1), default=1000, show_default=True)
dry_run_option = click.option("--dry-run", is_flag=True, help="Say what would be done, and change nothing.")


def identifier(text: str) -> str:
    try:
        return str(UUID(text.strip()))
    except ValueError:
        raise ValueError(f"{text} is not an id") from None


def duration(text: str) -> float:
    return parse_duration(text)


def moment(text: str) -> datetime:
    try:
        return datetime.now(UTC) - timedelta(seconds=parse_duration(text))
    except (ValueError, OverflowError):
        pass
    try:
        written = datetime.fromisoformat(text)
    except ValueError:
        raise ValueError('expected an age such as "2h", or a time such as "2027-01-31T09:00Z"') from None
    return written.replace(tzinfo=written.tzinfo or UTC)


def selection_options(command: Callable[..., None]) -> Callable[..., None]:
    """Gives the command one `selection` in place of these filters."""

    @click.option("--id", "ids", type=identifier, multiple=True, help="A submission's id or a delivery's key.")
    @click.option("--form", "forms", multiple=True, help="Only this form's submissions.")
    @click.option("--batch", type=identifier, help="Only this batch's.")
    @click.option("--since", type=moment, help='Only those received since then: "2h", or a time (UTC by default).')
    @click.option("--until", type=moment, help="Only those received before then.")
    @functools.wraps(command)
    def with_selection(
        ids: tuple[str, ...], forms: tuple[str, ...], batch: str | None, since: Any, until: Any, **others: Any
    ) -> None:
        command(selection=Selection(ids or None, forms or None, batch, since, until), **others)

    return with_selection


def address(text: str) -> str:
    if not is_address(text):
        raise ValueError("expected an e-mail address, such as ana@example.com")
    return (address_in(text) or text).lower()


address_argument = click.argument("email", type=address)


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
