"""Classifies a mail server's refusal as a problem with the message, the destination or the account.

In SMTP, 4xx is temporary and 5xx is permanent. But providers also answer 5xx to a spent quota, a blocked account or a
wrong sender, and then the mail must wait. So the enhanced status code (RFC 3463) and the reply's text are read too.
"""

import re
from enum import StrEnum
from typing import NamedTuple

from forebay.model.outcomes import Failed, Forbidden, NotDone, Rejected, Throttled, Unauthorized

# How long to wait after hitting a daily limit. The limit is a rolling 24-hour window, and no reply says when it frees
# up.
_LIMIT_WAIT_S = 600
_ENHANCED_CODE = re.compile(r"^[45]\.\d{1,3}\.\d{1,3}\b", re.MULTILINE)
# Matches the e-mail addresses and file names that a reply quotes. A visitor chose that text, so it is removed before
# the reply is classified.
_QUOTED = re.compile(r'\S*@\S*|"[^"]*"')


class Stage(StrEnum):
    CONNECT = "connect"
    SIGN_IN = "sign-in"
    SENDER = "sender"
    RECIPIENT = "recipient"
    MESSAGE = "message"


class ContentRefused(Rejected):
    """The message is too large or carries something unwanted, so it may pass without its attachments."""


class TooManyConnections(Throttled):
    pass


class _Rule(NamedTuple):
    # A regular expression. `refusal` searches for it in one line that joins the step of the SMTP conversation that
    # failed (a `Stage`), the reply code, the enhanced status code if there is one, and the reply's text in lower case.
    # An example of that line is "message 550 5.4.5 daily user sending limit exceeded".
    pattern: str
    outcome: type[NotDone]
    meaning: str = ""
    wait_s: float | None = None


# The first rule that matches decides.
_RULES = (
    # The account's sending limits.
    _Rule(
        r" 5\.4\.5 | 5\.1\.90 | 5\.7\.23[23] |exception:submissionquotaexceeded"
        r"|daily [\w ]*(limit|quota)|(sending|relay) quota|(messages|emails) per (hour|day)",
        Throttled,
        "the account's sending limit",
        _LIMIT_WAIT_S,
    ),
    _Rule(r"sender throttled", Throttled, "the account is throttled after repeated errors", _LIMIT_WAIT_S),
    _Rule(r"^\S+ (432 4\.3\.2 |4.*too many [\w ]*connections)", TooManyConnections, "too many connections"),
    _Rule(r"^(?!recipient)\S+ 4.*(\brate\b|throttl|too many (?!recipients))", Throttled),
    _Rule(r"^\S+ 4.*(relay limit|too much mail)", Throttled),
    _Rule(r"^\S+ 4", Failed),
    # Problems with the sender. Some servers, such as Postfix, report these only at the recipient stage.
    _Rule(
        r" 5\.7\.60 | 5\.2\.252 |exception:sendasdenied|sender (address rejected|verify failed)|is not verified",
        Forbidden,
        "the account may not send as `from`",
    ),
    # Problems with the account.
    _Rule(r"^(connect|sign-in) |^\S+ 53[0458] | 5\.7\.(30|57|139) ", Unauthorized),
    _Rule(r"^(?!recipient)\S+ 554 5\.2\.2 ", Unauthorized, "the account's own mailbox is full"),
    _Rule(
        r" 5\.7\.70[58] |exception:outboundspam|bad outbound sender|client host (\S+ )?(rejected|blocked)",
        Unauthorized,
        "the account or this host is blocked",
    ),
    _Rule(r"relay(ing)? (\w+ )?(denied|not (permitted|allowed))|unable to relay", Forbidden, "relaying is denied"),
    _Rule(r"^(?!recipient)\S+ \d+ 5\.2\.2 ", Forbidden, "a mailbox is full"),
    _Rule(r"authentication (is )?required", Unauthorized),
    # Problems with this message.
    _Rule(r"^recipient (?!\d+ 5\.3\.4 )|exception:invalidrecipients", Rejected),
    _Rule(r"^\S+ 552 | 5\.(2\.3|3\.4|2\.270) |exceptionmaxsubmissionexceeded", ContentRefused, "too large or unwanted"),
    _Rule(r"^message .*\b(virus|malware|attachment)", ContentRefused, "too large or unwanted"),
    # A policy refusal that does not mention the content, or a fault in Microsoft's mail store, may affect every
    # message.
    _Rule(r"^message \d+ 5\.(7\.\d+|2\.0) (?!.*\b(spam|content)\b)", Forbidden),
    _Rule(r"^message ", Rejected),
    _Rule(r"", Forbidden),
)


def refusal(stage: Stage, code: int, text: str) -> NotDone:
    """Return the outcome for a 4xx or 5xx reply.

    The cause quotes only the reply's codes, since the reply's text may quote the lead's data.
    """
    codes = " ".join([str(code), *_ENHANCED_CODE.findall(text)[:1]])
    words = " ".join(_QUOTED.sub("", _ENHANCED_CODE.sub("", text)).lower().split())
    rule = next(rule for rule in _RULES if re.search(rule.pattern, f"{stage} {codes} {words}"))
    return rule.outcome(f"{stage}: SMTP {codes}" + (f" ({rule.meaning})" if rule.meaning else ""), code, rule.wait_s)
