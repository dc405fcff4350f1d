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

# How long an idle connection stays open: long enough for reuse during a backlog, without tying up the server's
# connections.
_IDLE_S = 1
_MOST_MESSAGES = 20  # messages on one connection; this is Microsoft Exchange's default limit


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
        """Take the most recently used connection, so that surplus connections time out."""
        if not self._idle:
            return None
        conversation, timer = self._idle.popitem()
        timer.cancel()
        return conversation

    async def put(self, conversation: Conversation) -> None:
        if 0 < conversation.sent < _MOST_MESSAGES:
            self._idle[conversation] = asyncio.get_running_loop().call_later(_IDLE_S, self._close, conversation)
        else:
            await _quit(conversation.smtp)  # close before opening another connection, as servers limit connections

    async def aclose(self) -> None:
        for conversation in list(self._idle):
            self._close(conversation)
        await asyncio.gather(*self._closing)

    def _close(self, conversation: Conversation) -> None:
        self._idle.pop(conversation).cancel()
        self._closing.add(task := asyncio.create_task(_quit(conversation.smtp)))
        task.add_done_callback(self._closing.discard)


async def _quit(smtp: SMTP) -> None:
    try:
        with suppress(SMTPException, OSError):  # a failed QUIT is harmless: the messages are already accepted
            await smtp.quit(timeout=1)
    finally:
        smtp.close()


_ONE_CONNECTION_FOR_S = 300
_UNMETERED = Attempt()  # for OAuth token requests, which the quota on messages does not count


class NoRecipient(Rejected):
    """The server permanently refused every recipient."""


class AsciiOnly(Rejected):
    """The server lacks SMTPUTF8, which one of the addresses needs."""


class _ConnectionSpent(Exception):
    """A reused connection was closed or refused another message, before any of this message was sent."""


@dataclass(slots=True)
class Mail:
    """An e-mail message, with the sender and recipients of its SMTP envelope."""

    sender: str
    recipients: list[str]
    message: EmailMessage
    # E-mail address -> "cc" or "bcc", for the recipients that are not in `to`.
    copies: Mapping[str, str] = field(default_factory=dict)
    optional: Collection[str] = ()  # recipients whose temporary refusal does not delay the message
    left_out: dict[str, str] = field(default_factory=dict)  # each part omitted from the message -> the reason

    @property
    def needs_utf8(self) -> bool:
        return not "".join([self.sender, *self.recipients]).isascii()


class _TokenTransport(Transport):
    """Opens a new connection for each token request, since a token lasts about an hour."""

    async def call(self, request: Request, attempt: Attempt = _UNMETERED) -> Reply:
        async with aclosing(Transport(self._timeout_s, self._ca_file)) as transport:
            return await transport.call(request, attempt)


class _NothingStored:
    """A vault that stores nothing. Alerts must work without the database, so they use the configured refresh token."""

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
        # Over its connection limit, Microsoft refuses every connection. Retrying all the messages at once would fail
        # again, so send one message at a time for a while.
        async with self._one_connection if time.monotonic() < self._one_connection_until else nullcontext():
            try:
                with suppress(_ConnectionSpent):
                    return await self._send(mail, attempt, reuse=True)
                return await self._send(mail, attempt, reuse=False)
            except TooManyConnections:
                self._one_connection_until = time.monotonic() + _ONE_CONNECTION_FOR_S
                raise

    async def _send(self, mail: Mail, attempt: Attempt, *, reuse: bool) -> Done:
        content, encoding = mail.message.as_bytes(), "utf-8" if mail.needs_utf8 else "ascii"
        async with self._conversation(attempt, reuse=reuse) as conversation:
            conversation.stage = Stage.SENDER
            if mail.needs_utf8 and not conversation.smtp.supports_extension("smtputf8"):
                raise AsciiOnly("the server does not take addresses beyond ASCII")
            # Declare the size, so that the server can refuse early. If the server hung up in mid-message instead, the
            # outcome would be unclear.
            size = [f"SIZE={len(content)}"] * conversation.smtp.supports_extension("size")
            await conversation.smtp.mail(mail.sender, options=size + ["SMTPUTF8"] * mail.needs_utf8, encoding=encoding)
            conversation.stage = Stage.RECIPIENT
            refused = await _add_recipients(conversation.smtp, mail, encoding)
            conversation.stage = Stage.MESSAGE
            reply = await conversation.smtp.data(content)
            conversation.sent += 1
            left_out = dict(mail.left_out)
            for setting, count in Counter(mail.copies.get(address, "to") for address in refused).items():
                left_out[setting] = "; ".join(filter(None, [left_out.get(setting), f"{count} refused by the server"]))
            return Done(f"{len(refused)} of the recipients refused" if refused else "", reply.code, left_out=left_out)

    @asynccontextmanager
    async def _conversation(self, attempt: Attempt, *, reuse: bool) -> AsyncIterator[Conversation]:
        """Yield a connection that is signed in. SMTP and network errors inside the block are raised as outcomes."""
        permit = await attempt.permit()
        conversation = (self._idle.take() if reuse else None) or Conversation(self._client())
        timed_out = is_reusable = False
        try:
            async with asyncio.timeout(self._timeout_s):
                if not conversation.sent:
                    await self._connect(conversation)
                permit.use()
                yield conversation
            is_reusable = True
        except (SMTPException, OSError) as error:
            if conversation.sent and conversation.stage is Stage.SENDER:
                raise _ConnectionSpent from None
            timed_out = conversation.stage is Stage.MESSAGE and isinstance(error, TimeoutError)
            outcome = _judge(error, conversation.stage)
            if isinstance(error, SMTPResponseException) and conversation.stage is not Stage.SIGN_IN:
                outcome.exchange = {"reply": {"status": error.code, "body": error.message}}
            raise outcome from None
        finally:
            if not is_reusable:
                conversation.smtp.close()
            permit.close(timed_out=timed_out)
        await self._idle.put(conversation)

    async def _connect(self, conversation: Conversation) -> None:
        await conversation.smtp.connect()
        if conversation.smtp.is_ehlo_or_helo_needed:
            await conversation.smtp.ehlo()
        if self._config.username is not None:
            conversation.stage = Stage.SIGN_IN
            await self._sign_in(conversation.smtp, self._config.username)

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
            header = await self._tokens.header(_UNMETERED, refused=header)  # the token may have been revoked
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
    """Add the recipients, and return the recipients that the server refused.

    Raises `NotDone` if the message must not be sent.
    """
    refused: dict[str, NotDone] = {}
    for address in mail.recipients:
        try:
            await smtp.rcpt(address, encoding=encoding)
        except SMTPRecipientRefused as error:
            outcome = refused[address] = refusal(Stage.RECIPIENT, error.code, error.message)
            can_be_skipped = isinstance(outcome, Failed) and address in mail.optional and smtp.is_connected
            if not (isinstance(outcome, Rejected) or can_be_skipped):
                raise outcome from None
    if all(address in refused or address in mail.copies for address in mail.recipients):
        # The server refused every `to` recipient. If a refusal says that the account is not allowed to send this mail,
        # raise it, so that the message does not go to the cc and bcc recipients alone.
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
    # When the server lacks an SMTP extension, aiosmtplib usually raises a plain `SMTPException`.
    if type(error) in (SMTPNotSupported, SMTPException) and stage in (Stage.CONNECT, Stage.SIGN_IN):
        return Unauthorized(f"{stage}: the server lacks STARTTLS or AUTH")
    cause = f"{stage}: {'timeout' if isinstance(error, TimeoutError) else type(error).__name__}"
    return (Unclear if stage is Stage.MESSAGE else Failed)(cause)
