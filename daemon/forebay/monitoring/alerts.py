"""Built-in alerts: firing them from findings, and sending notices to a webhook, Slack or a mailbox.

Alerts do not use RabbitMQ, so they are sent while it is unavailable.
"""

import time
from collections.abc import Iterator
from contextlib import aclosing
from datetime import UTC, datetime
from email import policy
from email.message import EmailMessage
from email.utils import formatdate, getaddresses
from functools import partial
from pathlib import Path

import orjson
import structlog
from yarl import URL

from forebay.config.operations import AlertMail
from forebay.config.operations import Alerts as AlertSettings
from forebay.config.settings import Config
from forebay.connectors.attempt import Attempt
from forebay.connectors.net.auth import basic
from forebay.connectors.net.statuses import refusal
from forebay.connectors.net.transport import Request, Transport
from forebay.ledger import Ledger
from forebay.ledger.reports.alerts import notice_sent, take_notice, update_alerts
from forebay.ledger.reports.queries import Row
from forebay.model.findings import ALERTS
from forebay.model.ids import new_id
from forebay.model.outcomes import NotDone
from forebay.operations.status.findings import current_findings
from forebay.spool.watch import Watch
from forebay.tasks import Periodic

log = structlog.get_logger()

_TIMEOUT_S = 10
_RETRY_S = _TIMEOUT_S + 5


class Alerts:
    def __init__(self, config: Config, ledger: Ledger) -> None:
        self._config = config
        self._settings = config.alerts
        self._ledger = ledger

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
        for changed in await update_alerts(self._ledger, owned, hold_s=settings.hold, channels=settings.channels):
            (log.warning if changed["status"] == "firing" else log.info)("alert", **changed)

    async def _announce(self, channel: str) -> None:
        while taken := await take_notice(self._ledger, channel, _RETRY_S):
            position, notice = taken
            if await _send(self._settings, channel, notice):
                await notice_sent(self._ledger, channel, position)


class DatabaseAlert:
    """The alert that the database is unavailable.

    Each instance sends this alert itself, because instances cannot elect one sender without the database.
    """

    def __init__(self, config: Config, watch: Watch, instance: str) -> None:
        self._config = config
        self._settings = config.alerts
        self._watch = watch
        self._instance = instance
        self._sent: dict[str, Row] = {}  # the last notice sent to each channel

    def tasks(self) -> Iterator[Periodic]:
        for name in self._settings.channels:
            announce, every_s = partial(self._announce, name), _period_s(self._config)
            yield Periodic(f"database alert to {name}", announce, every_s, settings=self._settings, needs_ledger=False)

    async def _announce(self, channel: str) -> None:
        since, sent = self._watch.outage_since, self._sent.get(channel)
        if sent and since is None:
            if await _send(self._settings, channel, sent | {"id": new_id(), "status": "resolved"}):
                del self._sent[channel]
        elif self._watch.fault and since is not None and time.monotonic() - since >= self._settings.hold:
            # The notice is sent again if its text changes, such as when the spool also fails.
            notice = self._notice(sent["since"] if sent else datetime.now(UTC).isoformat())
            has_changed = not sent or sent["summary"] != notice["summary"]
            if has_changed and await _send(self._settings, channel, notice):
                self._sent[channel] = notice

    def _notice(self, since: str) -> Row:
        watch, problem, delivery = self._watch, "cannot write to PostgreSQL", "; delivery has stopped"
        if watch.upgrade_state:
            problem, delivery = f"is not using PostgreSQL, because {watch.upgrade_state}", ""
        elif watch.slow_writes > 1:  # a single slow write may just have been waiting for an outage to end
            problem, delivery = "can write to PostgreSQL only slowly", "; delivery is slow"
        effect = (
            f"Posts are still accepted, and wait in the spool{delivery}."
            if watch.can_spool
            else "It cannot use the spool in RabbitMQ either, so it is refusing submissions."
        )
        return {
            "id": new_id(),
            "status": "firing",
            "alert": "database_away",
            "subject": self._instance,
            "summary": f"{self._instance} {problem}. {effect}",
            "owner": self._settings.owners.on_call,
            "since": since,
        }


def _period_s(config: Config) -> float:
    return min(max(config.alerts.hold / 4, 0.5), 5)


async def _send(settings: AlertSettings, channel: str, notice: Row) -> bool:
    text = _text(notice, settings.console_url)
    try:
        if channel == "mail" and settings.mail:
            await _mail(settings.mail, notice, text, settings.ca_file)
        else:
            body = {"text": text} if channel == "slack" else notice | {"text": text}
            await _post(getattr(settings, channel).get_secret_value(), body, notice["id"], settings.ca_file)
    except NotDone as outcome:
        log.warning("alert not sent", channel=channel, error=outcome.cause, status=outcome.status)
        return False
    return True


def _title(notice: Row) -> str:
    return f"[{notice['status'].upper()}] Forebay: {notice['alert'].replace('_', ' ')} ({notice['subject']})"


def _text(notice: Row, console_url: str | None) -> str:
    summary = notice["summary"] if notice["status"] == "firing" else f"This has cleared. It was: {notice['summary']}"
    return "\n".join(filter(None, (_title(notice), summary, f"Owner: {notice['owner']}", console_url)))


async def _post(address: str, body: Row, key: str, ca_file: Path | None) -> None:
    url, headers = URL(address), {"content-type": "application/json", "idempotency-key": key}
    if url.user is not None:
        headers["authorization"] = basic(url.user, url.password or "")
    async with aclosing(Transport(_TIMEOUT_S, ca_file)) as transport:
        reply = await transport.call(Request("POST", url, headers, orjson.dumps(body)))
    if not reply.ok:
        raise refusal(reply)


async def _mail(settings: AlertMail, notice: Row, text: str, ca_file: Path | None) -> None:
    from forebay.connectors.net.mail_client import Mail, MailClient  # slow to import

    message = EmailMessage()
    message["From"], message["To"], message["Subject"] = settings.sender, ", ".join(settings.to), _title(notice)
    message["Date"], message["Message-ID"] = formatdate(), f"<{notice['id']}@forebay.invalid>"
    message.set_content(text)
    sender, *recipients = (address for _, address in getaddresses([settings.sender, *settings.to]))
    mail = Mail(sender, recipients, message)
    message.policy = policy.SMTP.clone(cte_type="7bit", utf8=mail.needs_utf8)
    async with aclosing(MailClient(settings, _TIMEOUT_S, ca_file)) as client:
        await client.send(mail, Attempt())
