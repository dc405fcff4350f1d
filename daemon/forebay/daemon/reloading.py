"""Reloads the configuration on SIGHUP, and when a job is declared in code. A reload applies fully or not at all."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial

import structlog

from forebay.config.changes import needing_a_restart
from forebay.config.declared import with_declarations
from forebay.config.settings import Config
from forebay.daemon import systemd
from forebay.daemon.hangups import hangups
from forebay.intake.declared_jobs import DeclaredJobs
from forebay.model.errors import ConfigError
from forebay.tasks import Supervisor, Wakeup

log = structlog.get_logger()

Adopt = Callable[[Config], Awaitable[None]]


class Reloader:
    def __init__(self, jobs: DeclaredJobs, load_again: Callable[[], Config]) -> None:
        self.jobs = jobs
        self._first = jobs.config
        self._reloading = asyncio.Lock()
        self._load_again = load_again
        self.refusal: str | None = None  # why the latest reload was refused

    async def run(self, adopt: Adopt, supervisor: Supervisor) -> None:
        """Call `adopt` with each new configuration. If `adopt` raises, it must have changed nothing."""
        follow = partial(self.jobs.follow, partial(self._redeclare, adopt))
        await asyncio.gather(self._follow_hangups(adopt), supervisor.keep_running("declared jobs", follow))

    async def _redeclare(self, adopt: Adopt, declared: dict[str, str]) -> None:
        """Apply changed declarations. The file is not read again, because it may be half edited."""
        async with self._reloading:
            before = self.jobs.config.source.declared
            await self._adopt_with(declared, self.jobs.config, adopt)
        log.info("declared jobs changed", jobs=sorted({name for name, _ in before.items() ^ declared.items()}))

    async def _adopt_with(self, declared: dict[str, str], config: Config, adopt: Adopt) -> None:
        config = await asyncio.to_thread(with_declarations, config, declared)
        await adopt(config)
        self.jobs.config = config

    async def _follow_hangups(self, adopt: Adopt) -> None:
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

    async def _reload(self, adopt: Adopt) -> str | None:
        try:
            config = await asyncio.to_thread(self._load_again)
            if fixed := needing_a_restart(self._first, config):
                raise ConfigError(f"a change of {', '.join(fixed)} needs a restart")
            async with self._reloading:
                await self._adopt_with(self.jobs.config.source.declared, config, adopt)
        except ConfigError as error:
            first, *problems = (line.strip() for line in str(error).splitlines())
            return f"{first} {'; '.join(problems)}".strip()
        except Exception as error:
            log.exception("a reload crashed")
            return f"internal error: {type(error).__name__}"
        return None
