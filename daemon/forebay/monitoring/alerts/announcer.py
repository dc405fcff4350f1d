"""Built-in alerts. They need nothing of RabbitMQ."""

import time
from collections.abc import Iterator
from datetime import UTC, datetime
from functools import partial

import structlog

from forebay.config.settings import Config
from forebay.ledger import Ledger
from forebay.ledger.reports.alerts import AlertBook
from forebay.ledger.reports.queries import Row
from forebay.model.findings import ALERTS
from forebay.model.ids import new_id
from forebay.monitoring.alerts import channels
from forebay.operations.status.findings import current_findings
from forebay.spool.watch import Watch
from forebay.tasks import Periodic

log = structlog.get_logger()

_RETRY_S = channels.TIMEOUT_S + 5


class Alerts:
    def __init__(self, config: Config, ledger: Ledger) -> None:
        self._config = config
        self._settings = config.alerts
        self._ledger = ledger
        self._book = AlertBook(ledger)

    def tasks(self) -> Iterator[Periodic]:
        every_s = _period_s(self._config)
        yield Periodic("alerts", self._evaluate, every_s, settings=self._config, on_one_instance=True)
        for name in self._settings.channels:
            yield Periodic(f"alerts to {name}", partial(self._announce, name), every_s, settings=self._settings)

    async def _evaluate(self) -> None:
        findings, settings = await current_findings(self._config, self._ledger), self._settings
        owned = [
            (each, settings.owners.of(ALERTS[each.alert].owner, each.integration)) for each in findings if each.alert
        ]
        for turned in await self._book.observe(owned, hold_s=settings.hold, channels=settings.channels):
            (log.warning if turned["status"] == "firing" else log.info)("alert", **turned)

    async def _announce(self, channel: str) -> None:
        while taken := await self._book.take_notice(channel, _RETRY_S):
            position, notice = taken
            if await channels.send(self._settings, channel, notice):
                await self._book.notice_sent(channel, position)


class DatabaseAlert:
    """Each instance sends its own, since without the database they cannot choose one to send it."""

    def __init__(self, config: Config, watch: Watch, instance: str) -> None:
        self._config = config
        self._settings = config.alerts
        self._watch = watch
        self._instance = instance
        self._told: dict[str, Row] = {}  # by channel

    def tasks(self) -> Iterator[Periodic]:
        for name in self._settings.channels:
            announce, every_s = partial(self._announce, name), _period_s(self._config)
            yield Periodic(f"database alert to {name}", announce, every_s, settings=self._settings, needs_ledger=False)

    async def _announce(self, channel: str) -> None:
        since, told = self._watch.outage_since, self._told.get(channel)
        if told and since is None:
            if await channels.send(self._settings, channel, told | {"id": new_id(), "status": "resolved"}):
                del self._told[channel]
        elif self._watch.fault and since is not None and time.monotonic() - since >= self._settings.hold:
            # It is sent again if the spool fails too, or comes back.
            notice = self._notice(told["since"] if told else datetime.now(UTC).isoformat())
            is_news = not told or told["summary"] != notice["summary"]
            if is_news and await channels.send(self._settings, channel, notice):
                self._told[channel] = notice

    def _notice(self, since: str) -> Row:
        effect = (
            "Posts are still accepted, and wait in the spool; delivery has stopped."
            if self._watch.can_spool
            else "It cannot use the spool in RabbitMQ either, so it is refusing submissions."
        )
        return {
            "id": new_id(),
            "status": "firing",
            "alert": "database_away",
            "subject": self._instance,
            "summary": f"{self._instance} cannot write to PostgreSQL. {effect}",
            "owner": self._settings.owners.on_call,
            "since": since,
        }


def _period_s(config: Config) -> float:
    return min(max(config.alerts.hold / 4, 0.5), 5)
