"""`forebay work`. This command is also in the light package, so it imports nothing of the daemon."""

import os
import sys

import click

from forebay.model.errors import ConfigError

_DEFAULT_URL = "http://127.0.0.1:8080"


def size(text: str) -> int:
    from forebay.config.units import parse_size  # imports pydantic, which the supervisor does not otherwise need

    try:
        return max(parse_size(text), 1)  # zero would mean that there is no limit
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


def work(
    target: str, *, url: str | None, processes: int, reload: bool, max_jobs: int | None, max_memory: int | None
) -> None:
    """Run your own jobs, with the token in FOREBAY_API_TOKEN. SIGTERM drains them, and SIGHUP loads your code again."""
    if getattr(sys, "frozen", False):
        raise ConfigError("this executable cannot run your code; install forebay-client beside your application")
    # Imported here, because `forebay --help` imports every command.
    import asyncio

    from forebay.worker.children import Lifetime
    from forebay.worker.sources import Sources
    from forebay.worker.supervisor import Supervisor

    # The application reads this variable, unless its Worker has a URL of its own.
    os.environ["FOREBAY_URL"] = url or os.environ.get("FOREBAY_URL") or _DEFAULT_URL
    sources = Sources(os.getcwd()) if reload else None
    asyncio.run(Supervisor(target, url, processes, Lifetime(max_jobs, max_memory), sources).run())


command = click.Command(
    "work",
    callback=work,
    help=work.__doc__,
    params=[
        click.Argument(["target"], metavar="MODULE:WORKER"),
        click.Option(
            ["--url"], help=f"The URL of any instance. The default is the Worker's url, FOREBAY_URL, or {_DEFAULT_URL}."
        ),
        click.Option(
            ["--processes"],
            type=click.IntRange(1),
            default=1,
            show_default=True,
            help="The number of worker processes. Raise it to use more cores.",
        ),
        click.Option(["--reload"], is_flag=True, help="Restart when a Python file under this folder changes."),
        click.Option(
            ["--max-jobs"], type=click.IntRange(1), metavar="N", help="Replace a process after this many jobs."
        ),
        click.Option(["--max-memory"], type=size, help="Replace a process that uses more memory, such as 512MB."),
    ],
)
