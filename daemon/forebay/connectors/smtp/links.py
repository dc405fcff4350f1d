"""Removes a visitor's links from mail to an address that the visitor chose, so that a form cannot relay spam.

The links are removed from the templates' input. So links that the operator wrote, or that an earlier destination
returned, are kept.
"""

import html
import re
from collections.abc import Collection
from dataclasses import replace
from typing import Any

from forebay.connectors.smtp.mailboxes import Mailbox
from forebay.model import exact_json
from forebay.model.answers import visible
from forebay.model.spam_signs import WORD, is_link
from forebay.model.submissions import Submission

REMOVED = "[...]"

_TAG = re.compile(r"<[^<>]*+>")


class LinkRemover:
    def __init__(self, own_links: Collection[str]) -> None:
        self._own_links = own_links

    def submission(self, typed: Submission) -> Submission:
        data_json = exact_json.dumps(self._value(typed.data))
        return replace(typed, data_json=data_json, source=self._value(typed.source))

    def mailbox(self, typed: Mailbox) -> Mailbox:
        return typed._replace(name=self._text(typed.name))

    def _value(self, value: Any) -> Any:
        match value:
            case str():
                return self._text(value)
            case dict():
                return {self._text(name): self._value(each) for name, each in value.items()}
            case list():
                return [self._value(each) for each in value]
            case _:
                return value

    def _text(self, text: str) -> str:
        text = WORD.sub(lambda word: REMOVED if self._is_foreign(word[0]) else word[0], text)
        # The `striptags` filter would make a link of "spam<b>.com" or "spam&#46;com".
        stripped = visible(html.unescape(_TAG.sub("", text)))
        return REMOVED if stripped != text and any(map(self._is_foreign, WORD.findall(stripped))) else text

    def _is_foreign(self, word: str) -> bool:
        return is_link(word) and word not in self._own_links
