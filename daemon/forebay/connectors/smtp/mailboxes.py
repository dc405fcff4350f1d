"""Templates that render one e-mail address, with or without a display name."""

import re
from typing import NamedTuple, Self

from forebay.model.addresses import address_in, with_ascii_domain
from forebay.model.outcomes import Rejected
from forebay.templates import escaping
from forebay.templates.render import Template, Variables
from forebay.templates.values import text_of

# An e-mail address that is safe to send to. It has no quotes, comments, commas or MIME encoded words, which could make
# a mail server read it as a different address or as two addresses.
_SENDABLE = re.compile(r"(?!.*=\?)[\w.!#$%&'*+/=?^`{|}~-]{1,64}@[A-Za-z0-9_.-]{1,253}")
# Stands in for a missing value, which is allowed in a display name but not in an address. `one_line` removes this
# character from real values.
_NO_ANSWER = "\0"


def _answer(value: object) -> str:
    text = escaping.one_line(text_of(value))
    return text if text.strip() else _NO_ANSWER


_LANDING = escaping.Landing(_answer)


class Mailbox(NamedTuple):
    name: str
    address: str  # the e-mail address as it is sent, with its domain in ASCII


def _parse(text: str) -> Mailbox | None:
    """Parse `ana@example.com` or `Ana Ruiz <ana@example.com>`. The display name is treated as plain text."""
    name, bracket, rest = text.rpartition("<")
    # Only punctuation may follow the ">", as when an e-mail address was pasted with angle brackets of its own.
    if bracket:
        rest, _, after = rest.partition(">")
        if re.search(r"\w", after):
            return None
    if not _SENDABLE.fullmatch(address := with_ascii_domain(address_in(rest) or "")):
        return None
    return Mailbox(name.replace(_NO_ANSWER, "").rstrip("<").strip().strip('"').strip(), address)


class MailboxTemplate(Template):
    def __init__(self, setting: str, source: str) -> None:
        super().__init__(setting, source, _LANDING)
        self.fixed = None if self.constant is None else _parse(self.constant)

    def checked(self) -> Self:
        if self.constant is not None and not self.fixed:
            raise ValueError(f'{self._setting}: expected "ana@example.com" or "Ana Ruiz <ana@example.com>"')
        return self

    def mailbox(self, values: Variables) -> Mailbox:
        if mailbox := self._if_answered(values):
            return mailbox
        raise self.rejection("a value is missing or empty")

    def optional_mailbox(self, values: Variables, left_out: dict[str, str]) -> Mailbox | None:
        """Render the e-mail address for an optional header, or return None.

        If the rendered text is not a valid e-mail address, the reason is added to `left_out`.
        """
        try:
            return self._if_answered(values)
        except Rejected as rejection:
            left_out[self._setting] = rejection.cause.removeprefix(f"{self._setting}: ")
            return None

    def _if_answered(self, values: Variables) -> Mailbox | None:
        if self.fixed:
            return self.fixed
        text = self.render(values)
        address = text.rpartition("<")[2]
        if _NO_ANSWER in address.partition(">")[0] or not address.strip("> \n"):
            return None
        if mailbox := _parse(text):
            return mailbox
        raise self.rejection("not one valid address")
