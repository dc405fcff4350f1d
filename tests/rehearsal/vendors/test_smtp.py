"""Driven by the standard library's `smtplib`."""

import asyncio
import json
import smtplib
import ssl
from contextlib import ExitStack, closing
from email.message import EmailMessage

import pytest
import uvloop

from forebay.rehearsal.oauth import OAuthServer
from forebay.rehearsal.simulator import ActLate, ActThenDrop, Call, Hang, Reply, Reset
from forebay.rehearsal.vendors.mail_providers import Gmail, Microsoft365
from forebay.rehearsal.vendors.smtp import SmtpServer

ANA = "ana@example.com"
LOGIN = ("forms", "secret")


@pytest.fixture(params=[asyncio.new_event_loop, uvloop.new_event_loop], ids=["asyncio", "uvloop"])
def new_loop(request):
    """aiosmtpd's STARTTLS reaches into asyncio's internals, so both loops are tried."""
    return request.param


@pytest.fixture
def server(serve):
    return serve(SmtpServer())


def connect(server, client=smtplib.SMTP, timeout=5, **options):
    return closing(client(server.host, server.port, "client.test", timeout=timeout, **options))


def mail():
    message = EmailMessage()
    message["From"], message["To"], message["Subject"] = "forms@example.com", ANA, "Olá"
    message["Message-ID"] = "<1@example.com>"
    message.set_content("Thanks")
    message.add_alternative("<p>Thanks</p>", subtype="html")
    return message


def send(server):
    with connect(server) as client:
        client.send_message(mail())


def fail_at(server, stage, fault):
    server.fault = lambda call: fault if call.stage == stage else None


def test_mail_is_readable_and_a_repeat_shows(server):
    send(server)
    [record] = server.records_for(ANA.upper())
    assert (record["Subject"], record["text"].strip(), record["html"].strip()) == (
        "Olá",
        "Thanks",
        "<p>Thanks</p>",
    )
    assert [call.stage for call in server.calls] == ["connect", "mail", "rcpt", "data", "message"]
    send(server)
    assert server.doubled == ["<1@example.com>"]


@pytest.mark.parametrize("status", [451, 554])
@pytest.mark.parametrize(
    ("stage", "error"),
    [
        ("connect", smtplib.SMTPConnectError),
        ("mail", smtplib.SMTPSenderRefused),
        ("rcpt", smtplib.SMTPRecipientsRefused),
        ("data", smtplib.SMTPDataError),
        ("message", smtplib.SMTPDataError),
    ],
)
def test_each_stage_can_refuse(server, stage, error, status):
    fail_at(server, stage, Reply(status))
    with pytest.raises(error, match=str(status)):
        send(server)
    assert server.messages == []


@pytest.mark.parametrize(
    ("stage", "fault", "accepted"),
    [("connect", Reset(), 0), ("message", Reset(), 0), ("message", ActThenDrop(), 1)],
)
def test_a_drop_does_not_say_whether_the_message_was_taken(server, stage, fault, accepted):
    fail_at(server, stage, fault)
    # A reset at the greeting can arrive before `connect` has returned.
    with pytest.raises((smtplib.SMTPServerDisconnected, ConnectionResetError)):
        send(server)
    assert len(server.messages) == accepted


@pytest.mark.parametrize(("fault", "accepted"), [(Hang(), 0), (ActLate(0.3), 1)])
def test_a_message_may_be_taken_after_the_client_gave_up(server, run, fault, accepted):
    fail_at(server, "message", fault)
    with connect(server) as client:
        client.ehlo()
        client.mail("forms@example.com")
        client.rcpt(ANA)
        client.docmd("DATA")
        client.send("Subject: Hello\r\n\r\n.\r\n")
        run(server.wait_until(lambda: server.calls[-1].stage == "message"))
    run(server.wait_until(lambda: not server.in_flight))
    assert len(server.messages) == accepted


def test_starttls_comes_before_login_and_login_before_mail(serve, server_tls, ca_file):
    server = serve(SmtpServer(starttls=server_tls, login=LOGIN))
    with connect(server) as client:
        with pytest.raises(smtplib.SMTPSenderRefused, match="STARTTLS"):
            client.send_message(mail())
        client.starttls(context=ssl.create_default_context(cafile=ca_file))
        with pytest.raises(smtplib.SMTPSenderRefused, match="Authentication required"):
            client.send_message(mail())
        with pytest.raises(smtplib.SMTPAuthenticationError):
            client.login("forms", "wrong")
        assert server.calls[-1].status == 535
        client.login(*LOGIN)
        client.send_message(mail())
        fail_at(server, "message", ActThenDrop())
        with pytest.raises(smtplib.SMTPServerDisconnected):
            client.send_message(mail())
    assert len(server.messages) == 2


def test_tls_from_the_start(serve, server_tls, ca_file):
    server = serve(SmtpServer(tls=server_tls, login=LOGIN))
    with connect(server, smtplib.SMTP_SSL, context=ssl.create_default_context(cafile=ca_file)) as client:
        fail_at(server, "auth", Reply(454))
        with pytest.raises(smtplib.SMTPAuthenticationError, match="454"):
            client.login(*LOGIN)
        server.fault = None
        client.login(*LOGIN)
        client.send_message(mail())
    assert len(server.messages) == 1


def test_a_spent_quota_is_a_temporary_refusal(server):
    server.quotas = [(1, 60)]
    send(server)
    with pytest.raises(smtplib.SMTPSenderRefused, match="451"):
        send(server)


def test_a_stopped_server_refuses_connections_until_it_starts_again(server, run):
    with connect(server) as idle:
        run(server.stop())
        with pytest.raises(smtplib.SMTPServerDisconnected):
            idle.noop()
    with pytest.raises(ConnectionRefusedError):
        send(server)
    run(server.start())
    send(server)
    assert len(server.messages) == 1


def sign_in_with_token(client, oauth, token=None):
    form = b"grant_type=client_credentials&client_id=client-id&client_secret=client-secret"
    token = token or json.loads(oauth.grant(Call(0, "POST", "/token", {}, form)).body)["access_token"]
    client.ehlo()
    first = f"user=forms@example.com\1auth=Bearer {token}\1\1"
    client.auth("XOAUTH2", lambda challenge=None: "" if challenge else first)


@pytest.mark.parametrize(("provider", "refusal"), [(Gmail, "5.7.8"), (Microsoft365, "5.7.3")])
def test_xoauth2_takes_only_a_token_that_was_issued(serve, provider, refusal):
    server = serve(provider(oauth=OAuthServer()))
    with connect(server) as client:
        with pytest.raises(smtplib.SMTPAuthenticationError, match=f"535, b'{refusal}"):
            sign_in_with_token(client, server.oauth, "made-up")
        sign_in_with_token(client, server.oauth)
        client.send_message(mail())
    assert len(server.messages) == 1


def test_gmail_refuses_the_data_command_beyond_its_daily_limit(serve):
    server = serve(Gmail())
    server.messages_a_day = 1
    with connect(server) as client:
        client.login(*server.login)
        client.send_message(mail())
        with pytest.raises(smtplib.SMTPDataError, match=r"550, b'5\.4\.5"):
            client.send_message(mail())
    assert (len(server.messages), server.calls[-1].stage) == (1, "data")


def test_microsoft_takes_no_password_and_three_connections(serve):
    server = serve(Microsoft365(oauth=OAuthServer()))
    with ExitStack() as stack:
        clients = [stack.enter_context(connect(server)) for _ in range(4)]
        with pytest.raises(smtplib.SMTPAuthenticationError, match=r"5\.7\.139"):
            clients[0].login(*server.login)
        for client in clients[:3]:
            sign_in_with_token(client, server.oauth)
            client.send_message(mail())
        sign_in_with_token(clients[3], server.oauth)
        with pytest.raises(smtplib.SMTPDataError, match=r"432, b'4\.3\.2"):
            clients[3].send_message(mail())
    assert len(server.messages) == 3


def test_microsoft_throttles_a_sender_that_keeps_failing(serve):
    server = serve(Microsoft365())
    server.takes_passwords, server.may_send_as, server.errors_before_throttling = True, set(), 1
    with connect(server) as client:
        client.login(*server.login)
        for refusal in ("554, b'5.2.252 SendAsDenied", "550, b'5.2.252 Sender throttled"):
            with pytest.raises(smtplib.SMTPDataError, match=refusal):
                client.send_message(mail())
