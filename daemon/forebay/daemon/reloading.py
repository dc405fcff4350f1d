"""Reloads the configuration on SIGHUP. A reload is applied completely or not at all."""

import asyncio
from collections.abc import Awaitable, Callable

import structlog

from forebay.config.changes import needing_a_restart
from forebay.config.settings import Config
from forebay.daemon import systemd
from forebay.daemon.hangups import hangups
from forebay.model.errors import ConfigError
from forebay.tasks import Wakeup

log = structlog.get_logger()


class Reloader:
    def __init__(self, config: Config, load_again: Callable[[], Config]) -> None:
        self._first = config
        self._load_again = load_again
        self.refusal: str | None = None  # why the latest reload was refused

    async def run(self, adopt: Callable[[Config], Awaitable[None]]) -> None:
        """Call `adopt` with each new configuration. If `adopt` raises, it must have changed nothing."""
        asked = Wakeup()
        hangups.listen(asked.ring)
        while True:
            await asked.wait()
            systemd.notify_reloading()
            self.refusal = await self._reload(adopt)
            if self.refusal:
                log.warning("reload refused", error=self.refusal)
            else:
                log.info("reloaded")
            systemd.notify("READY=1", f"STATUS=Reload refused: {self.refusal}" if self.refusal else "STATUS=")

    async def _reload(self, adopt: Callable[[Config], Awaitable[None]]) -> str | None:
        try:
            config = await asyncio.to_thread(self._load_again)
            if fixed := needing_a_restart(self._first, config):
                raise ConfigError(f"a change of {', '.join(fixed)} needs a restart")
            await adopt(config)
        except ConfigError as error:
            first, *problems = (line.strip() for line in str(error).splitlines())
            return f"{first} {'; '.join(problems)}".strip()
        except Exception as error:
            log.exception("a reload crashed")
            return f"internal error: {type(error).__name__}"
        return None
