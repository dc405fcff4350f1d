"""A mail server, built on aiosmtpd, that can fail at each stage of an SMTP conversation."""

import asyncio
import base64
import email.policy
import logging
import re
import socket
import ssl
import time
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from email.message import EmailMessage
from functools import cached_property
from typing import Any, AnyStr, Literal, cast

from aiosmtpd.smtp import MISSING, SMTP, AuthResult, Envelope, LoginPassword, Session

from forebay.rehearsal.loopback import HOST, LoopbackServer, reset_connection
from forebay.rehearsal.meter import Meter, Quota
from forebay.rehearsal.oauth import OAuthServer
from forebay.rehearsal.simulator import ActLate, ActThenDrop, ActThenReply, Call, Fault, Hang, Reply, Reset
from forebay.rehearsal.vendors.base import Json

# The stages of an SMTP conversation. "data" is the DATA command, and "message" is the end of the message's content.
Stage = Literal["connect", "auth", "mail", "rcpt", "data", "message"]
USUAL_STATUS: dict[Stage, int] = {
    "connect": 220,
    "auth": 235,
    "mail": 250,
    "rcpt": 250,
    "data": 354,
    "message": 250,
}


def smtp_reply(status: int, *lines: str) -> Reply:
    return Reply(status, body="\n".join(lines).encode())


@dataclass
class SmtpCall:
    """One stage of an SMTP conversation."""

    at: float
    stage: Stage
    sender: str = ""
    recipients: Sequence[str] = ()  # at the "rcpt" stage, only the recipient that is being added
    body: bytes = b""
    mechanism: str = ""  # the SASL mechanism; set only at the "auth" stage
    status: int | None = None
    acted: bool = False  # True if the message was accepted, whatever reply the client received

    @cached_property
    def message(self) -> EmailMessage:
        return email.message_from_bytes(self.body, policy=email.policy.default)


class SmtpServer(LoopbackServer[SmtpCall]):
    """A simulated mail server, which does not deduplicate messages.

    `fault` is called at every stage, but only the "message" stage has an effect to carry out: accepting the message.
    Quotas count MAIL commands, and `latency` delays the reply at the "message" stage.
    """

    host = HOST
    bad_credentials = smtp_reply(535, "5.7.8 Authentication credentials invalid")
    not_signed_in = smtp_reply(530, "5.7.0 Authentication required")
    # A SASL challenge for a bad OAuth token. The client must acknowledge it, and then gets `bad_credentials`.
    bad_token_challenge: bytes | None = None

    def __init__(
        self,
        *,
        quotas: Sequence[Quota] = (),
        latency: float = 0,
        port: int = 0,
        tls: ssl.SSLContext | None = None,
        starttls: ssl.SSLContext | None = None,
        login: tuple[str, str] | None = None,
        oauth: OAuthServer | None = None,
    ) -> None:
        super().__init__(port)
        self.quotas = quotas
        self.latency = latency
        self.login = login  # the user name and password to require
        self.oauth = oauth  # if set, the user may sign in by XOAUTH2 with this server's tokens
        self.fault: Callable[[SmtpCall], Fault | None] | None = None
        self.messages: list[SmtpCall] = []  # the messages that were accepted
        self._tls = tls
        self._starttls = starttls
        self._meter = Meter()
        self._connections: set[_Connection] = set()
        self._steps: dict[_Connection, asyncio.Task[Reply | None]] = {}
        # Silence aiosmtpd, which logs every SMTP command, including e-mail addresses.
        logging.getLogger("mail.log").setLevel(logging.ERROR)

    @property
    def doubled(self) -> list[str]:
        """The Message-IDs accepted more than once."""
        counts = Counter(str(call.message["Message-ID"]) for call in self.messages)
        return [message_id for message_id, count in counts.items() if count > 1]

    @property
    def connections_signed_in(self) -> int:
        return sum(connection.is_signed_in for connection in self._connections)

    def refusal(self, call: SmtpCall) -> Reply | None:
        """Return the reply with which this mail provider refuses the stage, or None.

        Subclasses override this method. It is called only if no fault was injected.
        """
        return None

    def records_for(self, email: str) -> list[Json]:
        """Return the headers, `text` and `html` of each message accepted for this recipient."""
        calls = [call for call in self.messages if email.lower() in map(str.lower, call.recipients)]
        return [_flattened(call.message) for call in calls]

    def __dir__(self) -> list[str]:
        """List only the `handle_*` hooks.

        aiosmtpd reads every listed attribute on each connection to find its hooks, and the `doubled` property is slow.
        """
        return [name for name in super().__dir__() if name.startswith("handle_")]

    async def handle_AUTH(self, connection: "_Connection", session: Session, _: Envelope, args: list[str]) -> object:
        return await self._step(connection, "auth", mechanism=args[0]) or MISSING

    async def handle_MAIL(
        self,
        connection: "_Connection",
        session: Session,
        envelope: Envelope,
        address: str,
        options: list[str],
    ) -> object:
        return await self._step(connection, "mail", address) or MISSING

    async def handle_RCPT(
        self,
        connection: "_Connection",
        session: Session,
        envelope: Envelope,
        address: str,
        options: list[str],
    ) -> object:
        return await self._step(connection, "rcpt", envelope.mail_from, [address]) or MISSING

    async def handle_DATA(self, connection: "_Connection", session: Session, envelope: Envelope) -> object:
        body = envelope.original_content or b""
        return await self._step(connection, "message", envelope.mail_from, envelope.rcpt_tos, body) or MISSING

    async def _listen(self, bound: socket.socket) -> asyncio.Server:
        loop = asyncio.get_running_loop()
        return await loop.create_server(lambda: _Connection(self), sock=bound, ssl=self._tls)

    async def _close_connections(self, *, patient: bool) -> None:
        for connection in list(self._connections):
            if not patient or connection not in self._steps or connection.hanging:
                connection.hang_up()
        if not patient:
            for step in self._steps.values():
                step.cancel()
        if self._steps:
            await asyncio.wait(self._steps.values())

    async def _step(
        self,
        connection: "_Connection",
        stage: Stage,
        sender: str | None = None,
        recipients: Sequence[str] = (),
        body: bytes = b"",
        mechanism: str = "",
    ) -> str | None:
        """Run one stage of the conversation.

        Returns the reply line, or None if aiosmtpd should send its usual reply.
        """
        call = connection.last_call = SmtpCall(time.monotonic(), stage, sender or "", recipients, body, mechanism)
        step = self._steps[connection] = asyncio.create_task(self._run(connection, call))
        # aiosmtpd cancels this coroutine when the client disconnects, but the stage must still finish.
        reply = await asyncio.shield(step)
        if reply is None:
            reset_connection(connection.stream)
            raise asyncio.CancelledError
        return None if reply.status == USUAL_STATUS[stage] else _on_the_wire(reply)

    async def _run(self, connection: "_Connection", call: SmtpCall) -> Reply | None:
        self._begin(call)
        try:
            reply = await self._answer(connection, call, self.fault(call) if self.fault else None)
            if self.latency and call.stage == "message":
                await asyncio.sleep(self.latency)
            call.status = reply.status if reply else None
            return reply
        finally:
            del self._steps[connection]
            self._finish(call)

    async def _answer(self, connection: "_Connection", call: SmtpCall, fault: Fault | None) -> Reply | None:
        match fault:
            case Reply():
                return fault
            case Hang() if self.running:
                connection.hanging = True
                await connection.closed.wait()
                return None
            case Hang() | Reset():
                return None
            case ActLate(seconds):
                await asyncio.sleep(seconds)
        if refusal := (self._admit(connection) if call.stage == "mail" else None) or self.refusal(call):
            return refusal
        if call.stage == "message":
            call.acted = True
            self.messages.append(call)
            self._wake_soon()
        if isinstance(fault, ActThenDrop):
            return None
        return Reply(fault.status if isinstance(fault, ActThenReply) else USUAL_STATUS[call.stage])

    def _admit(self, connection: "_Connection") -> Reply | None:
        if self.login and not connection.is_signed_in:
            return self.not_signed_in
        now = time.monotonic()
        if any(self._meter.wait(quota, now) for quota in self.quotas):
            return smtp_reply(451, "4.7.0 Rate limit exceeded, try again later")
        self._meter.count(now)
        return None

    def _authenticate(self, smtp: SMTP, session: Session, envelope: Envelope, mechanism: str, given: Any) -> AuthResult:
        success = self.login is not None and given == LoginPassword(*map(str.encode, self.login))
        return cast("_Connection", smtp).sign_in_result(success)

    def _accepts_token(self, initial_response: str) -> bool:
        try:
            given = re.fullmatch("user=(.*)\x01auth=(.*)\x01\x01", base64.b64decode(initial_response).decode())
        except ValueError:
            return False
        if not (given and self.login and self.oauth):
            return False
        return given[1] == self.login[0] and self.oauth.accepts(Call(0, "", "", {"Authorization": given[2]}, b""))


class _Connection(SMTP):
    """An aiosmtpd connection that also intercepts the SMTP stages for which aiosmtpd has no hook."""

    def __init__(self, server: SmtpServer) -> None:
        super().__init__(
            server,
            hostname="mail.simulated.test",
            enable_SMTPUTF8=True,
            tls_context=server._starttls,
            require_starttls=True,
            auth_require_tls=server._starttls is not None,
            auth_exclude_mechanism=() if server.oauth else ["XOAUTH2"],
            authenticator=server._authenticate,
            loop=asyncio.get_running_loop(),
        )
        self.server = server
        self.closed = asyncio.Event()
        self.hanging = False
        self.last_call: SmtpCall | None = None
        self._greeted = False

    @property
    def stream(self) -> asyncio.Transport | None:
        return cast("asyncio.Transport | None", self.transport)

    @property
    def is_signed_in(self) -> bool:
        # Use getattr, because aiosmtpd reads this property before it has set `session`.
        return bool((session := getattr(self, "session", None)) and session.authenticated)

    def sign_in_result(self, success: bool) -> AuthResult:
        if success:
            return AuthResult(success=True)
        if self.last_call is not None:
            self.last_call.status = self.server.bad_credentials.status
        return AuthResult(success=False, handled=False, message=_on_the_wire(self.server.bad_credentials))

    async def auth_XOAUTH2(self, _: SMTP, args: list[str]) -> AuthResult:
        success = self.server._accepts_token(args[-1])
        if not success and self.server.bad_token_challenge:
            await self.challenge_auth(self.server.bad_token_challenge)
        return self.sign_in_result(success)

    def hang_up(self) -> None:
        if self.transport is not None:
            self.transport.close()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        # aiosmtpd writes a reply line by line. Without TCP_NODELAY, each line would wait for the previous line's
        # acknowledgement.
        transport.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.server._connections.add(self)

    def connection_lost(self, error: Exception | None) -> None:
        super().connection_lost(error)
        self.server._connections.discard(self)
        self.closed.set()

    async def push(self, status: AnyStr) -> None:
        refusal = None
        if not self._greeted:
            self._greeted = True
            refusal = await self.server._step(self, "connect")
        line = refusal or (status if isinstance(status, str) else status.decode())
        await super().push(line)
        if refusal or line.startswith("421") or not self.server.running:
            self.hang_up()

    async def smtp_DATA(self, arg: str) -> None:
        envelope = self.envelope or Envelope()
        if refusal := await self.server._step(self, "data", envelope.mail_from, envelope.rcpt_tos):
            await self.push(refusal)
        else:
            await super().smtp_DATA(arg)


def _on_the_wire(reply: Reply) -> str:
    *earlier, last = (reply.body.decode() or "Simulated failure").split("\n")
    return "".join(f"{reply.status}-{line}\r\n" for line in earlier) + f"{reply.status} {last}"


def _flattened(message: EmailMessage) -> Json:
    record: Json = {name: str(value) for name, value in message.items()}
    for name, subtype in (("text", "plain"), ("html", "html")):
        part = message.get_body((subtype,))
        record[name] = part.get_content() if part else None
    return record
