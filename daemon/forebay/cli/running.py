"""The options that every command takes, and running an operation as the user of this shell."""

import getpass
import socket
from collections.abc import Awaitable, Callable
from functools import cache
from pathlib import Path
from typing import TypeVar

import click
import uvloop

from forebay.config.load import load
from forebay.config.settings import Config
from forebay.ledger import Ledger, open_ledger
from forebay.model import local_time
from forebay.operations.context import Actor, Context, Role
from forebay.operations.status.declared import current_config


def _follow_time_zone(_context: click.Context, _option: click.Parameter, path: Path) -> Path:
    """Other options, such as `--since yesterday`, may need the time zone before the command has loaded the file."""
    local_time.follow(cache(lambda: load(path).server.time_zone))
    return path


config_option = click.option(
    "--config",
    "-c",
    "config_path",
    type=click.Path(dir_okay=False, path_type=Path),
    envvar="FOREBAY_CONFIG",
    default="config.toml",
    show_default=True,
    show_envvar=True,
    is_eager=True,
    callback=_follow_time_zone,
    help="The configuration file.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
dry_run_option = click.option("--dry-run", is_flag=True, help="Report what would be done, and change nothing.")


T = TypeVar("T")


def with_ledger(config_path: Path, job: Callable[[Config, Ledger], Awaitable[T]]) -> T:
    config = load(config_path)
    local_time.follow(lambda: config.server.time_zone)

    async def run() -> T:
        async with open_ledger(config) as ledger:
            return await job(await current_config(config, ledger), ledger)

    return uvloop.run(run())


def operate(config_path: Path, job: Callable[[Context], Awaitable[T]]) -> T:
    return with_ledger(config_path, lambda config, ledger: job(Context(config, ledger, shell_user())))


def shell_user() -> Actor:
    """Return the current OS user as an admin.

    Whoever can read the configuration has the database's password and the secret key, and so is an admin in effect.
    """
    try:
        user = getpass.getuser()
    except (KeyError, OSError):  # a container's user may have no name
        user = "unknown"
    return Actor(f"{user} on {socket.gethostname()}", Role.ADMIN)
