"""Delivers by e-mail: sends one message for each delivery."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from forebay.connectors.attempt import Attempt, Vault
from forebay.connectors.base import Connector, Delivery
from forebay.connectors.net.mail_client import AsciiOnly, Mail, MailClient, NoRecipient
from forebay.connectors.net.mail_replies import ContentRefused
from forebay.connectors.smtp.mime import compose
from forebay.connectors.smtp.settings import SmtpDestination, SmtpIntegration
from forebay.model.outcomes import Done, Forbidden, NotDone


class SmtpConnector(Connector[SmtpDestination]):
    def __init__(self, config: SmtpIntegration, destinations: Mapping[str, SmtpDestination], vault: Vault) -> None:
        self._client = MailClient(config, config.timeout, config.ca_file, vault)
        self._address = config.host, config.port_number

    async def send(self, delivery: Delivery[SmtpDestination]) -> Done:
        """Send the message.

        If the server refuses the attachments or a non-ASCII cc or bcc address, send the message again without them.
        """
        mail, ascii_only = compose(delivery), False
        left_out: dict[str, str] = {}
        while True:
            try:
                done = await self._send(mail, delivery.attempt)
                return replace(done, left_out={**done.left_out, **left_out})
            except ContentRefused:
                if not delivery.uploads:
                    raise
                delivery = replace(delivery, uploads=())
                left_out["attach_uploads"] = "refused by the server, so sent as links only"
            except AsciiOnly:
                if ascii_only or all(address.isascii() for address in mail.copies):
                    raise
                ascii_only = True
            except NoRecipient as refused:
                if any(to.constant for to in delivery.settings.templates.recipients["to"]):
                    # The recipient is fixed in the configuration, so the refusal would affect every lead.
                    raise Forbidden(refused.cause, refused.status) from None
                raise
            mail = compose(delivery, ascii_only=ascii_only)

    async def _send(self, mail: Mail, attempt: Attempt) -> Done:
        span = attempt.span and attempt.span.call("SMTP", *self._address)
        outcome: Done | NotDone | None = None
        try:
            outcome = await self._client.send(mail, attempt)
            return outcome
        except NotDone as refusal:
            outcome = refusal
            raise
        finally:
            if span:
                span.end(outcome)

    async def probe(self, attempt: Attempt) -> Done:
        return await self._client.probe(attempt)

    async def handshake(self) -> str | None:
        return await self._client.handshake()

    async def preview(self, delivery: Delivery[SmtpDestination]) -> dict[str, Any]:
        mail = compose(delivery)
        message = mail.message
        bodies = {name: message.get_body((kind,)) for name, kind in (("text", "plain"), ("html", "html"))}
        names = ("From", "To", "Cc", "Reply-To", "Subject")
        headers = {name.lower(): str(message[name]) for name in names if name in message}
        if hidden := [address for address, setting in mail.copies.items() if setting == "bcc"]:
            headers["bcc"] = ", ".join(hidden)
        texts = {name: part.get_content() for name, part in bodies.items() if part}
        more = {"attachments": [each.get_filename() for each in message.iter_attachments()], "left_out": mail.left_out}
        return headers | texts | {name: each for name, each in more.items() if each}

    async def aclose(self) -> None:
        await self._client.aclose()
