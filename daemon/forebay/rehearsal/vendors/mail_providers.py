"""Simulates the SMTP servers of Gmail and Microsoft 365, with the limits of a new account.

The replies follow Google's "Gmail SMTP errors and codes", Microsoft's pages on throttling SMTP AUTH submissions, and
transcripts in users' bug reports.
"""

from collections import Counter
from email.utils import parseaddr
from typing import Any

from forebay.rehearsal.simulator import Reply
from forebay.rehearsal.vendors.smtp import SmtpCall, SmtpServer, smtp_reply

LOGIN = ("forms@example.com", "secret")


class Gmail(SmtpServer):
    bad_credentials = smtp_reply(
        535,
        "5.7.8 Username and Password not accepted. For more information, go to",
        "5.7.8  https://support.google.com/mail/?p=BadCredentials - gsmtp",
    )
    bad_token_challenge = b'{"status":"400","schemes":"Bearer","scope":"https://mail.google.com/"}'

    def __init__(self, **options: Any) -> None:
        super().__init__(login=LOGIN, **options)
        # The simulator never resets its daily count, so raise this limit to allow more messages.
        self.messages_a_day = 500
        self.largest_message = 35_882_577

    def refusal(self, call: SmtpCall) -> Reply | None:
        if call.stage == "data" and len(self.messages) >= self.messages_a_day:
            return smtp_reply(550, "5.4.5 Daily user sending quota exceeded. - gsmtp")
        if len(call.body) > self.largest_message:
            return smtp_reply(552, "5.3.4 Your message exceeded Google's message size limits. - gsmtp")
        return None


class Microsoft365(SmtpServer):
    """Simulates Microsoft 365, which refuses a message only after receiving its whole content.

    The real service's delay beyond 30 messages a minute is not simulated.
    """

    bad_credentials = smtp_reply(535, "5.7.3 Authentication unsuccessful")
    not_signed_in = smtp_reply(530, "5.7.57 Client not authenticated to send mail.")

    def __init__(self, **options: Any) -> None:
        super().__init__(login=LOGIN, **options)
        self.takes_passwords = False
        self.may_send_as = {LOGIN[0]}
        self.mailbox_is_full = False
        self.recipients_a_day = 10_000
        self.largest_message = 35 << 20
        self.errors_before_throttling = 100  # an assumed value, since Microsoft does not publish this limit
        self._errors: Counter[str] = Counter()

    def refusal(self, call: SmtpCall) -> Reply | None:
        if call.stage == "auth" and call.mechanism != "XOAUTH2" and not self.takes_passwords:
            return smtp_reply(535, "5.7.139 Authentication unsuccessful, basic authentication is disabled.")
        return self._refuse_message(call) if call.stage == "message" else None

    def _refuse_message(self, call: SmtpCall) -> Reply | None:
        if self.connections_signed_in > 3:
            return smtp_reply(432, "4.3.2 Concurrent connections limit exceeded.")
        for code, kind in (("5.2.251", "mailbox full"), ("5.2.252", "send as denied")):
            if self._errors[kind] >= self.errors_before_throttling:
                return smtp_reply(550, f"{code} Sender throttled due to continuous {kind} errors.")
        if self.mailbox_is_full:
            self._errors["mailbox full"] += 1
            return _store_error("5.2.2 mailbox full;", "QuotaExceededException.MapiExceptionShutoffQuotaExceeded")
        if (author := parseaddr(str(call.message["From"]))[1]) not in self.may_send_as:
            self._errors["send as denied"] += 1
            denial = f"5.2.252 SendAsDenied; {LOGIN[0]} not allowed to send as {author};"
            return _store_error(denial, "SendAsDeniedException.MapiExceptionSendAsDenied")
        if sum(len(each.recipients) for each in [*self.messages, call]) > self.recipients_a_day:
            return _store_error("5.2.0", "SubmissionQuotaExceededException")
        if len(call.body) > self.largest_message:
            return smtp_reply(
                554, "5.2.270 MapiExceptionMaxSubmissionExceeded; Message size exceeds maximum size limit."
            )
        return None


def _store_error(start: str, exception: str) -> Reply:
    return smtp_reply(554, f"{start} STOREDRV.Submission.Exception:{exception}")
