import sys
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import click
import structlog
import uvloop

from forebay.cli.options import config_option
from forebay.config.load import check_for_local, load
from forebay.connectors.net.transport import use_proxy
from forebay.daemon.service import serve
from forebay.local.addresses import data_folder
from forebay.model.errors import ConfigError, ForebayError
from forebay.telemetry import logs


@click.command("serve")
@click.option(
    "--local", is_flag=True, help="Also run a private PostgreSQL and RabbitMQ, with their data in ./forebay-data."
)
@config_option
def command(local: bool, config_path: Path) -> None:
    """Run the daemon. SIGHUP reloads it, and SIGTERM drains it."""
    with ExitStack() as servers:
        if local:
            if getattr(sys, "frozen", False):
                raise ConfigError("this executable has no --local; install the Python package with its `local` extra")
            from forebay.local.servers import private_servers

            logs.configure(check_for_local(config_path).server.log_level)
            servers.enter_context(private_servers(data_folder(config_path)))
        _serve(config_path)


def _serve(config_path: Path) -> None:
    config = load(config_path)
    use_proxy(config.server.outbound_proxy)
    logs.configure(config.server.log_level)
    try:
        uvloop.run(serve(config, partial(load, config_path)))
    except ForebayError:
        raise
    except Exception:
        # Python's own traceback would print the exception's message, which may quote a lead.
        structlog.get_logger().exception("crashed")
        raise SystemExit(1) from None
