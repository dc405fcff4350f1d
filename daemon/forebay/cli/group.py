"""The `forebay` command, which finds each subcommand and imports only the code that the subcommand needs."""

import atexit
import gc
import importlib
import importlib.util
from collections import Counter
from contextlib import suppress

import click

from forebay import __version__
from forebay.model.errors import ConfigError, ForebayError

# Hand-written command -> its module in `commands`. Every other command is derived from an operation's declaration.
_HAND_WRITTEN = {
    **dict.fromkeys(["init", "check", "schema", "serve", "drill"], "daemon"),
    **dict.fromkeys(["replay", "resend", "resolve", "backfill"], "deliveries"),
    **dict.fromkeys(["show", "edit", "export", "release", "discard"], "submissions"),
    "erase": "erase",
    "export-person": "export_person",
    "import": "import_",
    "preview": "preview",
    "reconcile": "reconcile",
    "report": "report",
    "spam": "spam",
    "status": "status",
    "work": "work",
}


class StrictGroup(click.Group):
    """Refuses an option that takes one value and is given twice. Click would silently keep only the last value."""

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, rest = super().resolve_command(ctx, args)
        if command and not ctx.resilient_parsing:
            inner = command.context_class(command, ctx, name, **command.context_settings)
            *_, given = command.make_parser(inner).parse_args(list(rest))
            for option, times in Counter(given).items():
                if times > 1 and isinstance(option, click.Option) and not (option.multiple or option.is_flag):
                    raise click.UsageError(f"{option.opts[0]} takes one value, but was given {times} times.", inner)
        return name, command, rest


class _ClientCommands(StrictGroup):
    """The commands of the light package, `forebay-client`, which has no daemon."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return ["work"]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            ctx.fail(
                f"forebay-client is installed here, and its only command is `work`. For `{cmd_name}`, use the full "
                "package, forebay, or the single executable. The daemon need not run in your application's environment."
            )
        return _hand_written(cmd_name)

    def invoke(self, ctx: click.Context) -> object:
        _tune_garbage_collector()
        try:
            return super().invoke(ctx)
        except ForebayError as error:
            click.echo(f"Error: {error}", err=True)
            ctx.exit(2 if isinstance(error, ConfigError) else 1)


class _AllCommands(_ClientCommands):
    def list_commands(self, ctx: click.Context) -> list[str]:
        from forebay.cli.derived import derived_names

        return sorted({*_HAND_WRITTEN, *derived_names()})

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in _HAND_WRITTEN:
            return _hand_written(cmd_name)
        from forebay.cli.derived import derived_command

        return derived_command(cmd_name)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] == "serve":
            from forebay.daemon.hangups import hangups

            # A SIGHUP during the imports, which take most of the start-up time, must not end the process.
            hangups.hold()
            _require_one_version()
        return super().resolve_command(ctx, args)


def _hand_written(name: str) -> click.Command:
    module = importlib.import_module(f"forebay.cli.commands.{_HAND_WRITTEN[name]}")
    return next(each for each in vars(module).values() if isinstance(each, click.Command) and each.name == name)


def _require_one_version() -> None:
    """The two packages share files, so installing the light package replaces a part of the full package."""
    from importlib.metadata import PackageNotFoundError, version

    with suppress(PackageNotFoundError):
        if (full := version("forebay")) != __version__ == version("forebay-client"):
            raise ConfigError(
                f"forebay-client {__version__} has overwritten a part of forebay {full}. "
                "Uninstall both, and install only forebay, which includes the client."
            )


def _tune_garbage_collector() -> None:
    """Make the garbage collector run less often, and skip its scan at exit.

    By default the collector scans every object many times a second, and again at exit, and finds few cycles.
    """
    gc.set_threshold(50_000, 20, 20)
    atexit.register(gc.freeze)


@click.group(
    cls=_AllCommands if importlib.util.find_spec("forebay.cli.derived") else _ClientCommands,
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, prog_name="forebay")
def main() -> None:
    """Deliver every submission to each of its destinations once, within their quotas."""
