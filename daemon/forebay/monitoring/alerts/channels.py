"""Sending one notice to a webhook, Slack or a mailbox."""

from contextlib import aclosing
from email import policy
from email.message import EmailMessage
from email.utils import formatdate, getaddresses
from pathlib import Path

import orjson
import structlog
from yarl import URL

from forebay.config.operations import AlertMail, Alerts
from forebay.connectors.base import Attempt
from forebay.connectors.net.auth import basic
from forebay.connectors.net.statuses import refusal
from forebay.connectors.net.transport import Request, Transport
from forebay.ledger.reports.queries import Row
from forebay.model.outcomes import NotDone

log = structlog.get_logger()

TIMEOUT_S = 10


async def send(settings: Alerts, channel: str, notice: Row) -> bool:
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
    async with aclosing(Transport(TIMEOUT_S, ca_file)) as transport:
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
    async with aclosing(MailClient(settings, TIMEOUT_S, ca_file)) as client:
        await client.send(mail, Attempt())
