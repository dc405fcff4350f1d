"""Whose fault each refusal is. The replies are from providers' documentation and users' reports."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from forebay.connectors.net.mail_replies import ContentRefused, Stage, TooManyConnections, refusal
from forebay.model.outcomes import Failed, Forbidden, Rejected, Throttled, Unauthorized

STORE = "STOREDRV.Submission.Exception:"
REPLIES = {
    Throttled: [
        "message 550 5.4.5 Daily user sending limit exceeded. For more information on Gmail\n5.4.5 sending limits",
        "recipient 550 5.4.5 Daily SMTP relay limit exceeded for user.",
        "recipient 450 4.2.1 Peak SMTP relay limit exceeded for customer.",
        "sign-in 454 4.7.0 Too many login attempts, please try again later.",
        f"message 554 5.2.0 {STORE}SubmissionQuotaExceededException",
        "message 550 5.2.251 Sender throttled due to continuous mailbox full errors.",
        "message 550 5.2.252 Sender throttled due to continuous send as denied errors.",
        "message 550 5.2.253 Sender throttled due to continuous invalid license errors.",
        "message 550 5.2.254 Sender throttled due to continuous too many recipients errors.",
        "sender 550 5.2.255 Sender throttled due to continuous invalid recipients errors.",
        "recipient 550 5.1.90 Your message can't be sent because you've reached your daily limit",
        "message 454 Throttling failure: Daily message quota exceeded.",
        "message 552 Message would take you over your relay quota of 500",
        "message 554 5.7.1 <DATA>: Data command rejected: only 10 messages per day",
    ],
    TooManyConnections: [
        "message 432 4.3.2 Concurrent connections limit exceeded.",
        "message 432 4.3.2 STOREDRV.ClientSubmit; sender thread limit exceeded",
        "connect 421 Too many concurrent SMTP connections",
    ],
    Unauthorized: [
        "sign-in 535 5.7.139 Authentication unsuccessful, basic authentication is disabled.",
        "sign-in 550 5.7.30 Basic authentication is not supported for Client Submission.",
        "sign-in 534 5.7.9 Application-specific password required.",
        "sender 530 5.7.57 Client not authenticated to send mail.",
        f"message 554 5.2.2 mailbox full; {STORE}QuotaExceededException.MapiExceptionShutoffQuotaExceeded",
        f"message 554 5.2.0 {STORE}OutboundSpamException; WASCL UserAction verdict is not None",
        "recipient 550 5.1.8 Access denied, bad outbound sender",
        "recipient 554 5.7.1 <localhost[127.0.0.1]>: Client host rejected: Access denied",
    ],
    Forbidden: [
        "message 550 5.7.60 SMTP; Client does not have permissions to send as this sender",
        f"message 554 5.2.0 {STORE}SendAsDeniedException.MapiExceptionSendAsDenied",
        "message 554 5.2.252 SendAsDenied; a@example.com not allowed to send as b@example.com",
        "message 554 Message rejected: Email address is not verified.",
        "recipient 553 5.7.1 <a@example.com>: Sender address rejected: not owned by user b",
        "recipient 554 5.7.1 <ana@example.com>: Relay access denied",
        "message 550 5.7.1 This message violates example.com email policy. - gcdp - gsmtp",
        "sender 550 No",
    ],
    Failed: [
        "recipient 450 4.2.1 The user you are trying to contact is receiving mail at a rate that prevents more",
        "recipient 452 4.2.2 The email account that you tried to reach is over quota.",
        "message 451 4.3.0 Mail server temporarily rejected message.",
    ],
    ContentRefused: [
        "message 552 5.3.4 Your message exceeded Google's message size limits.",
        "sender 552 5.3.4 Message size exceeds fixed limit",
        "message 554 5.2.270 MapiExceptionMaxSubmissionExceeded; Message size exceeds maximum size limit.",
        'message 550 5.7.1 Attachment "daily limit.exe" is not allowed',
    ],
    Rejected: [
        "recipient 550 5.1.1 <ana@example.com>: Recipient address rejected: User unknown",
        "recipient 552 5.2.2 Mailbox full",
        "recipient 550 5.1.1 <too.rate.throttled@example.com>: no such user",
        "message 554 5.7.1 Spam message rejected",
        "message 554 5.6.0 Malformed message",
    ],
}


@pytest.mark.parametrize(("reply", "outcome"), [(reply, kind) for kind in REPLIES for reply in REPLIES[kind]])
def test_whose_fault_it_is(reply, outcome):
    stage, code, text = reply.split(" ", 2)
    assert type(refusal(Stage(stage), int(code), text)) is outcome


def test_a_daily_limit_is_not_asked_about_every_second():
    limit = refusal(Stage.MESSAGE, 550, "5.4.5 Daily user sending quota exceeded.")
    assert (limit.cause, limit.wait_s) == ("message: SMTP 550 5.4.5 (the account's sending limit)", 600)


@given(st.sampled_from(Stage), st.integers(400, 599), st.text())
def test_any_reply_is_judged_and_none_is_quoted(stage, code, text):
    outcome = refusal(stage, code, f"{text} <ana@example.com>")
    assert "ana" not in outcome.cause
    assert code >= 500 or isinstance(outcome, (Failed, Throttled))
