"""Builds the MIME message for a delivery. A visitor's input is always treated as plain text, even in headers."""

import html
import re
from collections.abc import Mapping
from email import policy
from email.header import Header
from email.headerregistry import HeaderRegistry
from email.message import EmailMessage
from email.utils import format_datetime, quote
from functools import lru_cache

from forebay.config.forms import Texts
from forebay.connectors.base import Delivery
from forebay.connectors.net.mail_client import Mail
from forebay.connectors.smtp.links import REMOVED, LinkRemover
from forebay.connectors.smtp.mailboxes import Mailbox, MailboxTemplate
from forebay.connectors.smtp.settings import SmtpDestination
from forebay.model.submissions import Upload
from forebay.templates import escaping
from forebay.templates.render import EVERY_FIELD, Template

_LONGEST_HEADER_TEXT = 500
_NOTICE_SUBJECT = Template("subject", "{{ data._subject or 'New submission to ' ~ form }}", escaping.TEXT)
_NOTICE_TEXT = Template("text", EVERY_FIELD, escaping.TEXT)
_NOTICE_REPLY_TO = MailboxTemplate("reply_to", "{{ data._replyto or email }}")


class _CachedHeaders(HeaderRegistry):
    """Caches header classes and parsed headers, which the `email` package would rebuild for every message."""

    __getitem__ = lru_cache(maxsize=32)(HeaderRegistry.__getitem__)
    __call__ = lru_cache(maxsize=32)(HeaderRegistry.__call__)


_POLICY = policy.SMTP.clone(cte_type="7bit", refold_source="none", header_factory=_CachedHeaders())


def compose(delivery: Delivery[SmtpDestination], *, ascii_only: bool = False) -> Mail:
    """Build the message. With `ascii_only`, omit the cc and bcc addresses that need a server with SMTPUTF8."""
    settings = delivery.settings
    templates, values = settings.templates, delivery.variables()
    strangers = settings.strangers(values)
    is_notice, texts = not strangers, delivery.texts or Texts()
    sender, (named, left_out) = templates.sender.mailbox(values), settings.mailboxes(values)
    reply_template = templates.reply_to or (_NOTICE_REPLY_TO if is_notice else None)
    reply_to = reply_template.optional_mailbox(values, left_out) if reply_template else None
    if removes_links := bool(strangers) and not (delivery.is_trusted or settings.keep_links):
        remover = LinkRemover(settings.own_links)
        values = values.of(remover.submission(values.submission))
        sender, reply_to = remover.mailbox(sender), reply_to and remover.mailbox(reply_to)
        named = {remover.mailbox(each): setting for each, setting in named.items()}
    if ascii_only:
        beyond = [each for each, setting in named.items() if setting != "to" and not each.address.isascii()]
        left_out |= {named.pop(each): "the server does not take addresses beyond ASCII" for each in beyond}
    copies = {each.address: setting for each, setting in named.items() if setting != "to"}
    optional = [address for address in copies if address in strangers]
    mail = Mail(sender.address, [each.address for each in named], EmailMessage(), copies, optional, left_out)
    message = mail.message
    message.policy = _POLICY.clone(utf8=mail.needs_utf8)

    # Headers are set raw. Otherwise the `email` package would decode an encoded word that a visitor typed, which could
    # inject line breaks.
    subject = templates.subject.render(values) if templates.subject else ""
    headers = {
        "From": _mailbox(sender),
        "To": _listed(named, "to"),
        "Cc": _listed(named, "cc"),
        "Subject": _words(subject) or _words(_NOTICE_SUBJECT.render(values) if is_notice else texts.receipt),
        "Date": format_datetime(delivery.submission.received_at),
        "Message-ID": f"<{delivery.key}@{sender.address.rpartition('@')[2]}>",
        "Auto-Submitted": "auto-generated",
    }
    if reply_to:
        if reply_to.address.isascii():
            headers["Reply-To"] = _mailbox(reply_to)
        else:
            left_out["reply_to"] = "the address is beyond ASCII"
    if delivery.unsubscribe_url:
        headers["List-Unsubscribe"] = f"<{delivery.unsubscribe_url}>"
        headers["List-Unsubscribe-Post"] = "List-Unsubscribe=One-Click"
    for name, value in headers.items():
        if value:
            message.set_raw(name, value)

    # By default, mail to an address that a visitor chose quotes none of their text. Otherwise the form could be used to
    # relay spam.
    text = templates.text or (None if templates.html else _NOTICE_TEXT if is_notice else texts.receipt)
    plain = text.render(values) if isinstance(text, Template) else text or ""
    markup = templates.html.render(values) if templates.html else ""
    if removes_links and REMOVED in str([plain, markup, subject, sender, reply_to, *named]):
        left_out["keep_links"] = "links that the visitor typed were removed"
    if text:
        message.set_content(_with_link(plain, delivery.unsubscribe_url, texts.unsubscribe_title))
    if templates.html:
        markup = _with_anchor(markup, delivery.unsubscribe_url, texts.unsubscribe_title)
        (message.add_alternative if text else message.set_content)(markup, subtype="html")
    for upload in delivery.uploads:
        _attach(message, upload)
    return mail


def _is_plain(text: str) -> bool:
    return text.isascii() and "=?" not in text


def _words(text: str) -> str:
    text = escaping.one_line(text).strip()[:_LONGEST_HEADER_TEXT]
    return text if _is_plain(text) else Header(text, "utf-8", maxlinelen=66).encode()


def _mailbox(mailbox: Mailbox) -> str:
    if not (name := _words(mailbox.name[:100])):
        return mailbox.address
    return f'"{quote(name)}" <{mailbox.address}>' if _is_plain(name) else f"{name}\n <{mailbox.address}>"


def _listed(named: Mapping[Mailbox, str], setting: str) -> str:
    return ",\n ".join(_mailbox(mailbox) for mailbox in named if named[mailbox] == setting)


def _with_link(text: str, url: str, label: str) -> str:
    return text if url in text else f"{text.rstrip()}\n\n{label}: {url}\n"


def _with_anchor(markup: str, url: str, label: str) -> str:
    if (link := html.escape(url)) in markup:
        return markup
    footer = f'<p><a href="{link}">{html.escape(label)}</a></p>'
    return re.sub(r"(?i)(?=</body>)|\Z", lambda _: footer, markup, count=1)


def _attach(message: EmailMessage, upload: Upload) -> None:
    maintype, _, subtype = upload.content_type.partition("/")
    if maintype.lower() in ("multipart", "message"):  # a mail reader would parse these as parts of the message
        maintype, subtype = "application", "octet-stream"
    message.add_attachment(upload.content, maintype=maintype, subtype=subtype, filename=upload.name.replace("=?", "_"))
