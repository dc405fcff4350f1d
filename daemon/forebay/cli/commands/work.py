"""`forebay work`."""

import os
import sys
from urllib.parse import urlsplit

import click

from forebay.model.errors import ConfigError


@click.command("work")
@click.argument("target", metavar="MODULE:WORKER")
@click.option("--url", envvar="FOREBAY_URL", default="http://127.0.0.1:8080", show_default=True, help="Any instance.")
@click.option("--processes", type=click.IntRange(1), default=1, show_default=True, help="To use more cores.")
def command(target: str, url: str, processes: int) -> None:
    """Run your own jobs, with the token in FOREBAY_API_TOKEN. SIGTERM drains them."""
    if getattr(sys, "frozen", False):
        raise ConfigError("this executable cannot run your code; install the Python package beside your application")
    if not (token := os.environ.get("FOREBAY_API_TOKEN", "").strip()):
        raise ConfigError("set FOREBAY_API_TOKEN to one of security.api_tokens")
    if urlsplit(url).scheme not in ("http", "https") or not urlsplit(url).hostname:
        raise ConfigError("--url must start with https:// or http://")
    # Imported here, because `forebay --help` imports every command.
    import uvloop

    from forebay.worker.supervisor import Supervisor

    uvloop.run(Supervisor(target, url, token, processes).run())
