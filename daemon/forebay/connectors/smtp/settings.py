"""Settings of the `smtp` type."""

import re
from collections.abc import Sequence
from email.utils import formataddr, getaddresses
from functools import cached_property
from typing import Literal, Self

from pydantic import Field, model_validator

from forebay.config.destinations import Destination
from forebay.config.integrations import Integration
from forebay.config.mail import MailServer
from forebay.config.section import OneOrMore
from forebay.config.units import PositiveDuration, Rate, RateSetting
from forebay.connectors.smtp.mailboxes import Mailbox, MailboxTemplate
from forebay.model.addresses import with_ascii_domain
from forebay.model.spam_signs import is_link
from forebay.templates import escaping
from forebay.templates.render import Template, Variables


class SmtpIntegration(MailServer, Integration):
    concurrency: int = Field(default=3, ge=1, le=10_000)
    """The most connections at once. Microsoft 365 allows no more than 3. During a backlog, each connection is reused
    for up to 20 messages. An idle connection is closed after a second.
    """

    timeout: PositiveDuration = 30
    """The time allowed for sending one message."""

    @property
    def endpoint(self) -> str:
        return self.host


class MailTemplates:
    def __init__(self, destination: "SmtpDestination") -> None:
        def optional(setting: str, landing: escaping.Landing) -> Template | None:
            source = getattr(destination, setting)
            return None if source is None else Template(setting, source, landing, extras)

        extras = ["unsubscribe_url"] if destination.links_to_unsubscribe else []
        self.sender = MailboxTemplate("from", destination.sender).checked()
        self.recipients = {
            setting: [MailboxTemplate(setting, source).checked() for entry in entries for source in _split(entry)]
            for setting, entries in (("to", destination.to), ("cc", destination.cc), ("bcc", destination.bcc))
        }
        self.every_recipient = [each for templates in self.recipients.values() for each in templates]
        self.reply_to = MailboxTemplate("reply_to", destination.reply_to) if destination.reply_to else None
        self.subject = optional("subject", escaping.TEXT)
        self.text = optional("text", escaping.TEXT)
        self.html = optional("html", escaping.MARKUP)


def _split(entry: str) -> list[str]:
    """Split a constant list of recipients at its commas.

    A template is never split, so a visitor cannot add recipients.
    """
    if "{" in entry or "," not in entry:
        return [entry]
    return [formataddr(pair) if pair[0].isascii() else "{} <{}>".format(*pair) for pair in getaddresses([entry])]


class SmtpDestination(Destination):
    sender: str = Field(alias="from")
    """A template for the sender. It must give exactly one address, with or without a name."""

    to: OneOrMore[str] = Field(min_length=1)
    """Templates for the recipients. Each must give exactly one address, with or without a name."""

    cc: OneOrMore[str] = ()
    """Like `to`, but a template that gives no address is skipped."""

    bcc: OneOrMore[str] = ()
    """Like `cc`, but these recipients appear nowhere in the message."""

    reply_to: str | None = None
    """A template for the Reply-To address, which is left out if it is not an address. In mail to your own people, the
    default is the field `_replyto`, or else the person's address. Mail to a visitor has no default.
    """

    subject: str | None = None
    """A template for the subject. In mail to your own people, the default is the field `_subject`, or else "New
    submission to …". In mail to a visitor, it is the form's `receipt` text. The default is also used if the template
    gives an empty subject.
    """

    text: str | None = None
    """A template for the plain-text body. If neither `text` nor `html` is set, mail to your own people lists every
    field, and mail to a visitor has the form's `receipt` text.
    """

    html: str | None = None
    """A template for the HTML body, in which values are escaped. You can set `text`, `html` or both."""

    attach_uploads: bool = True
    """Attach uploaded files to mail to your own people. If the server refuses the message's size or its files, the
    message is sent with links only. Mail to a visitor never has attachments.
    """

    keep_links: bool = False
    """Keep the links that a visitor typed in mail to a visitor. Mail to your own people always keeps them."""

    per_address: OneOrMore[RateSetting] = (Rate(5, 3600), Rate(10, 86_400))
    """How often a public form may send mail to one address that a visitor chose. Further mail is `suppressed` with the
    reason `per_address`. Adding a `+tag` or dots does not make a new address.
    """

    purpose: Literal["transactional", "marketing"] = "transactional"
    """It must be set if a recipient is a template. Marketing mail gets an unsubscribe link, so it has one recipient and
    no copies, and it is not sent to a person who has opted out.
    """

    @property
    def links_to_unsubscribe(self) -> bool:
        return self.purpose == "marketing"

    @property
    def takes_uploads(self) -> bool:
        return self.attach_uploads

    @property
    def limits_per_stranger(self) -> Sequence[Rate]:
        return self.per_address

    @cached_property
    def templates(self) -> MailTemplates:
        return MailTemplates(self)

    def mailboxes(self, values: Variables) -> tuple[dict[Mailbox, str], dict[str, str]]:
        """Render the recipients, without duplicates.

        Returns (recipient -> the first setting that names it, each omitted cc or bcc recipient -> the reason).
        """
        found: dict[str, tuple[Mailbox, str]] = {}
        left_out: dict[str, str] = {}
        for setting, templates in self.templates.recipients.items():
            for each in templates:
                if mailbox := each.mailbox(values) if setting == "to" else each.optional_mailbox(values, left_out):
                    found.setdefault(mailbox.address.lower(), (mailbox, setting))
        return dict(found.values()), left_out

    def recipients(self, values: Variables) -> list[str]:
        return [mailbox.address for mailbox in self.mailboxes(values)[0]]

    def strangers(self, values: Variables) -> list[str]:
        """Return the recipients whose e-mail addresses came from the visitor's input, not from the configuration."""
        return [to for to in self.recipients(values) if self._own.isdisjoint((to.lower(), to[to.index("@") :].lower()))]

    @cached_property
    def own_links(self) -> frozenset[str]:
        """The links that the operator wrote in the templates. A field name like `contact.name` counts too."""
        written = [self.sender, *self.to, *self.cc, *self.bcc, self.reply_to, self.subject, self.text, self.html]
        return frozenset(filter(is_link, re.split(r"""[\s<>"'{}]+""", " ".join(filter(None, written)))))

    @cached_property
    def _own(self) -> set[str]:
        """The recipients that the operator chose: fixed addresses, and "@domain" for each `{{ … }}@domain`."""
        written = " ".join([*self.to, *self.cc, *self.bcc]).lower()
        parts = re.findall(r"(?:([\w.+-]+)|\})@([\w.-]+)", written)
        fixed = (each.fixed.address.lower() for each in self.templates.every_recipient if each.fixed)
        return {*fixed, *(with_ascii_domain(f"{user}@{domain}") for user, domain in parts)}

    @model_validator(mode="after")
    def _recipients_are_considered(self) -> Self:
        for setting, templates in self.templates.recipients.items():
            if any(each.constant is None for each in templates) and "purpose" not in self.model_fields_set:
                raise ValueError(
                    f'mail with a templated `{setting}` must state its purpose: "transactional" or "marketing"'
                )
        if self.links_to_unsubscribe and len(self.templates.every_recipient) > 1:
            raise ValueError("to: marketing mail has one recipient, whom its unsubscribe link names, and no cc or bcc")
        return self
