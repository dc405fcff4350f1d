"""The command line: a thin front."""

import atexit
import gc
import importlib
import pkgutil

import click

from forebay import __version__
from forebay.cli import commands
from forebay.daemon.hangups import hangups
from forebay.model.errors import ConfigError, ForebayError

_MODULES = {
    module.name.rstrip("_").replace("_", "-"): f"{commands.__name__}.{module.name}"
    for module in pkgutil.iter_modules(commands.__path__)
}


class _Commands(click.Group):
    """Each module in `commands` is one command, imported only when it is called."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        command: click.Command = importlib.import_module(_MODULES[cmd_name]).command
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] == "serve":
            hangups.hold()  # before the imports, which are most of the time that it takes to start
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: click.Context) -> object:
        _tune_garbage_collector()
        try:
            return super().invoke(ctx)
        except ForebayError as error:
            click.echo(f"Error: {error}", err=True)
            ctx.exit(2 if isinstance(error, ConfigError) else 1)


def _tune_garbage_collector() -> None:
    """By default it walks every object many times a second, and again at exit, to find almost no cycles."""
    gc.set_threshold(50_000, 20, 20)
    atexit.register(gc.freeze)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, prog_name="forebay")
def main() -> None:
    """Deliver every submission to each of its destinations once, within their quotas."""
