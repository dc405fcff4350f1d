"""Sending mail over SMTP, for deliveries and for alerts."""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator, Collection, Mapping
from contextlib import aclosing, asynccontextmanager, nullcontext, suppress
from dataclasses import dataclass, field
from email.message import EmailMessage
from pathlib import Path

from aiosmtplib import (
    SMTP,
    SMTPAuthenticationError,
    SMTPException,
    SMTPNotSupported,
    SMTPRecipientRefused,
    SMTPResponseException,
)

from forebay.config.mail import MailServer
from forebay.connectors.attempt import Attempt, Vault
from forebay.connectors.net.auth import Tokens
from forebay.connectors.net.mail_replies import Stage, TooManyConnections, refusal
from forebay.connectors.net.statuses import Reply
from forebay.connectors.net.transport import Request, Transport
from forebay.model.outcomes import Done, Failed, Forbidden, NotDone, Rejected, Unauthorized, Unclear
from forebay.model.tls import tls_context

_IDLE_S = 1  # long enough for a backlog, and too short to use up a server's connections
_MOST_MESSAGES = 20  # Exchange's default limit for one connection


@dataclass(slots=True, eq=False)
class Conversation:
    smtp: SMTP
    stage: Stage = Stage.CONNECT
    sent: int = 0


class IdleConnections:
    def __init__(self) -> None:
        self._idle: dict[Conversation, asyncio.TimerHandle] = {}
        self._closing: set[asyncio.Task[None]] = set()

    def take(self) -> Conversation | None:
        """The latest, so that any that are not needed run out of time."""
        if not self._idle:
            return None
        talk, timer = self._idle.popitem()
        timer.cancel()
        return talk

    async def put(self, talk: Conversation) -> None:
        if 0 < talk.sent < _MOST_MESSAGES:
            self._idle[talk] = asyncio.get_running_loop().call_later(_IDLE_S, self._close, talk)
        else:
            await _quit(talk.smtp)  # before its successor connects, as servers count connections

    async def aclose(self) -> None:
        for talk in list(self._idle):
            self._close(talk)
        await asyncio.gather(*self._closing)

    def _close(self, talk: Conversation) -> None:
        self._idle.pop(talk).cancel()
        self._closing.add(task := asyncio.create_task(_quit(talk.smtp)))
        task.add_done_callback(self._closing.discard)


async def _quit(smtp: SMTP) -> None:
    try:
        with suppress(SMTPException, OSError):  # its messages are the server's by now
            await smtp.quit(timeout=1)
    finally:
        smtp.close()


_ONE_CONNECTION_FOR_S = 300
_UNMETERED = Attempt()  # the quota is for messages, and a token is none


class NoRecipient(Rejected):
    """The server refused every recipient for good."""


class AsciiOnly(Rejected):
    """The server lacks SMTPUTF8, which one of the addresses needs."""


class _UsedUp(Exception):
    """A connection that had sent a message was closed, or took no more. Nothing of this one was sent."""


@dataclass(slots=True)
class Mail:
    """A message in its envelope."""

    sender: str
    recipients: list[str]
    message: EmailMessage
    copies: Mapping[str, str] = field(default_factory=dict)  # "cc" or "bcc", for the recipients that are not in `to`
    optional: Collection[str] = ()  # recipients that the others do not wait for
    left_out: dict[str, str] = field(default_factory=dict)  # of the message, as in `Done`

    @property
    def needs_utf8(self) -> bool:
        return not "".join([self.sender, *self.recipients]).isascii()


class _TokenTransport(Transport):
    """Keeps no connection, since a token lasts about an hour."""

    async def call(self, request: Request, attempt: Attempt = _UNMETERED) -> Reply:
        async with aclosing(Transport(self._timeout_s, self._ca_file)) as transport:
            return await transport.call(request, attempt)


class _NothingStored:
    """Alerts must go without the database, so they always use the configured refresh token."""

    async def get(self, name: str) -> str | None:
        return None

    async def put(self, name: str, secret: str) -> None:
        pass


class MailClient:
    def __init__(self, server: MailServer, timeout_s: float, ca_file: Path | None, vault: Vault | None = None) -> None:
        self._config = server
        self._timeout_s = timeout_s
        self._tls = tls_context(ca_file)
        self._tokens = (
            Tokens(server.oauth, _TokenTransport(timeout_s, ca_file), vault or _NothingStored())
            if server.oauth
            else None
        )
        self._idle = IdleConnections()
        self._one_connection = asyncio.Lock()
        self._one_connection_until = 0.0

    async def aclose(self) -> None:
        await self._idle.aclose()

    async def probe(self, attempt: Attempt) -> Done:
        async with self._conversation(attempt, reuse=False):
            return Done()

    async def handshake(self) -> str | None:
        smtp = self._client()
        try:
            async with asyncio.timeout(self._timeout_s):
                await smtp.connect()
            secured = smtp.get_transport_info("ssl_object")
            return str(secured.version()) if secured else None
        except SMTPException as error:
            raise OSError(str(error)) from None
        finally:
            smtp.close()

    async def send(self, mail: Mail, attempt: Attempt) -> Done:
        # Beyond its limit, Microsoft refuses every connection. If all came back together, none would ever get through.
        async with self._one_connection if time.monotonic() < self._one_connection_until else nullcontext():
            try:
                with suppress(_UsedUp):
                    return await self._send(mail, attempt, reuse=True)
                return await self._send(mail, attempt, reuse=False)
            except TooManyConnections:
                self._one_connection_until = time.monotonic() + _ONE_CONNECTION_FOR_S
                raise

    async def _send(self, mail: Mail, attempt: Attempt, *, reuse: bool) -> Done:
        content, encoding = mail.message.as_bytes(), "utf-8" if mail.needs_utf8 else "ascii"
        async with self._conversation(attempt, reuse=reuse) as talk:
            talk.stage = Stage.SENDER
            if mail.needs_utf8 and not talk.smtp.supports_extension("smtputf8"):
                raise AsciiOnly("the server does not take addresses beyond ASCII")
            # Told the size, a server refuses early. One that hangs up in mid-message leaves the outcome unclear.
            size = [f"SIZE={len(content)}"] * talk.smtp.supports_extension("size")
            await talk.smtp.mail(mail.sender, options=size + ["SMTPUTF8"] * mail.needs_utf8, encoding=encoding)
            talk.stage = Stage.RECIPIENT
            refused = await _add_recipients(talk.smtp, mail, encoding)
            talk.stage = Stage.MESSAGE
            reply = await talk.smtp.data(content)
            talk.sent += 1
            left_out = dict(mail.left_out)
            for setting, count in Counter(mail.copies.get(address, "to") for address in refused).items():
                left_out[setting] = "; ".join(filter(None, [left_out.get(setting), f"{count} refused by the server"]))
            return Done(f"{len(refused)} of the recipients refused" if refused else "", reply.code, left_out=left_out)

    @asynccontextmanager
    async def _conversation(self, attempt: Attempt, *, reuse: bool) -> AsyncIterator[Conversation]:
        """Connected and signed in. Raises the `NotDone` that any error means."""
        permit = await attempt.permit()
        talk = (self._idle.take() if reuse else None) or Conversation(self._client())
        timed_out = is_fit = False
        try:
            async with asyncio.timeout(self._timeout_s):
                if not talk.sent:
                    await self._connect(talk)
                permit.use()
                yield talk
            is_fit = True
        except (SMTPException, OSError) as error:
            if talk.sent and talk.stage is Stage.SENDER:
                raise _UsedUp from None
            timed_out = talk.stage is Stage.MESSAGE and isinstance(error, TimeoutError)
            outcome = _judge(error, talk.stage)
            if isinstance(error, SMTPResponseException) and talk.stage is not Stage.SIGN_IN:
                outcome.exchange = {"reply": {"status": error.code, "body": error.message}}
            raise outcome from None
        finally:
            if not is_fit:
                talk.smtp.close()
            permit.close(timed_out=timed_out)
        await self._idle.put(talk)

    async def _connect(self, talk: Conversation) -> None:
        await talk.smtp.connect()
        if talk.smtp.is_ehlo_or_helo_needed:
            await talk.smtp.ehlo()
        if self._config.username is not None:
            talk.stage = Stage.SIGN_IN
            await self._sign_in(talk.smtp, self._config.username)

    async def _sign_in(self, smtp: SMTP, username: str) -> None:
        if self._tokens is None:
            await smtp.login(username, self._config.password.get_secret_value())
            return
        header = await self._tokens.header(_UNMETERED)
        try:
            await smtp.auth_xoauth2(username, header.removeprefix("Bearer "))
        except SMTPAuthenticationError as error:
            if error.code != 535:
                raise
            header = await self._tokens.header(_UNMETERED, refused=header)  # it may have been revoked early
            await smtp.auth_xoauth2(username, header.removeprefix("Bearer "))

    def _client(self) -> SMTP:
        config = self._config
        return SMTP(
            hostname=config.host,
            port=config.port_number,
            use_tls=config.tls == "tls",
            start_tls=config.tls == "starttls",
            tls_context=self._tls,
            timeout=None,
        )


async def _add_recipients(smtp: SMTP, mail: Mail, encoding: str) -> Collection[str]:
    """Those that the message goes without. Raises `NotDone` if it must not go."""
    refused: dict[str, NotDone] = {}
    for address in mail.recipients:
        try:
            await smtp.rcpt(address, encoding=encoding)
        except SMTPRecipientRefused as error:
            outcome = refused[address] = refusal(Stage.RECIPIENT, error.code, error.message)
            is_spared = isinstance(outcome, Failed) and address in mail.optional and smtp.is_connected
            if not (isinstance(outcome, Rejected) or is_spared):
                raise outcome from None
    if all(address in refused or address in mail.copies for address in mail.recipients):
        # An accepted copy does not show that the account may write to those whom the message is for.
        for outcome in refused.values():
            if isinstance(outcome, Forbidden):
                raise outcome
    if len(refused) == len(set(mail.recipients)):
        first = refused[mail.recipients[0]]
        raise NoRecipient(first.cause, first.status)
    return refused


def _judge(error: Exception, stage: Stage) -> NotDone:
    if isinstance(error, SMTPResponseException) and 400 <= error.code < 600:
        return refusal(stage, error.code, error.message)
    # For a missing extension, aiosmtplib mostly raises its base class.
    if type(error) in (SMTPNotSupported, SMTPException) and stage in (Stage.CONNECT, Stage.SIGN_IN):
        return Unauthorized(f"{stage}: the server lacks STARTTLS or AUTH")
    cause = f"{stage}: {'timeout' if isinstance(error, TimeoutError) else type(error).__name__}"
    return (Unclear if stage is Stage.MESSAGE else Failed)(cause)
