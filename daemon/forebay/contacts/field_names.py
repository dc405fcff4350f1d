"""Infers from a field's name whether it holds the visitor's own e-mail address or phone number.

Names are compared as whole words.
"""

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

_LONGEST_NAME = 200


def _word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


# All words are in lower case and have no accents, except in scripts that are written without spaces.
_KIND_WORDS = {
    "email": _word_set(
        """email mail replyto correo courriel epost eposta sahkoposti почта емейл
        メール 邮箱 郵箱 邮件 郵件 이메일"""
    ),
    "phone": _word_set(
        """phone telephone tel cell cellular mobile mob sms whatsapp callback landline telefon telefono telefone
        telefoon telefonu celular cellulare movil mobil mobiel mobilfunk portable handy rufnummer gsm tlf tfno telf
        puhelin телефон телефона мобильный тел τηλεφωνο هاتف טלפון 電話 电话 手机 手機 携帯 전화 휴대폰"""
    ),
}

# Next to a word for "e-mail" or "phone", these words show that the value is the visitor's own, as in `txtWorkEmail`.
_OWN_WORDS = _word_set(
    """your my user contact customer work business office home personal private primary secondary alternate alternative
    preferred best confirm daytime evening address number no nr num value txt tb input field fields form data optional
    required what is enter please adresse adres nummer numero de electronico ihre votre tu
    номер 番号 号码 번호 アドレス"""
)

_SOMEONE_ELSE_WORDS = _word_set(
    """friend friends refer referral referrals referred referrer referer referring referee reference references
    colleague colleagues coworker manager managers boss supervisor assistant assistants secretary spouse recipient
    recipients invite invited invitee invitees inviter guest guests emergency owner owners assign assigned assignee
    agent agents rep cc bcc fax telefax"""
)

# "To" marks a recipient in `emailTo` and `send_to`, but not in "Best e-mail to reach you".
_RECIPIENT_WORDS = _word_set("to send forward copy") | _OWN_WORDS | _KIND_WORDS["email"] | _KIND_WORDS["phone"]

_PHRASES = {
    r"\be (mail|posta?)\b": r"e\1",
    r"\breply to\b": "replyto",
    r"\bcall back\b": "callback",
    r"\bwhats app\b": "whatsapp",
    r"\bcontact (number|no|nr|num)\b": "phone",
}

_KNOWN_WORD = re.compile("|".join(sorted(_RECIPIENT_WORDS | _SOMEONE_ELSE_WORDS, key=lambda word: (-len(word), word))))
_WITHOUT_SPACES = re.compile(r"[\u3040-\u30ff\u4e00-\u9fff\uac00-\ud7af]")


class Meaning(NamedTuple):
    kinds: frozenset[str]  # which of "email" and "phone" the field's name has a word for
    is_plain: bool  # True if the name marks the value as the visitor's own: `work_email`, but not `billing_email`
    is_someone_elses: bool


def meaning_of(name: str) -> Meaning:
    return _meaning_of(name[:_LONGEST_NAME])


@lru_cache(maxsize=4096)
def _meaning_of(name: str) -> Meaning:
    words = _words_in(name)
    kinds = frozenset(kind for kind, known in _KIND_WORDS.items() if not known.isdisjoint(words))
    rest = [word for word in words if not any(word in known for known in _KIND_WORDS.values())]
    # A name that starts with "your e-mail" or "your phone" is the visitor's own, whatever follows: "Your e-mail, so
    # that your friend knows who sent it".
    if words[:1] == ["your"] and any(word in known for word in words[1:2] for known in _KIND_WORDS.values()):
        return Meaning(kinds, is_plain=True, is_someone_elses=False)
    is_recipient = "to" in words and _RECIPIENT_WORDS.issuperset(words)
    return Meaning(
        kinds,
        is_plain=bool(kinds) and _OWN_WORDS.issuperset(rest),
        is_someone_elses=is_recipient or not _SOMEONE_ELSE_WORDS.isdisjoint(words),
    )


def _words_in(name: str) -> list[str]:
    """Split a field's name into words, at punctuation, digits and changes of case.

    A name such as `telnr` is split too, because it consists of known words.
    """
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", name).casefold()
    without_accents = re.sub(r"(?<=[a-zα-ω])[\u0300-\u036f]+", "", unicodedata.normalize("NFKD", spaced))  # noqa: RUF001
    text = " ".join(re.findall(r"[^\W\d_]+", unicodedata.normalize("NFC", without_accents)))
    for phrase, word in _PHRASES.items():
        text = re.sub(phrase, word, text)
    words = []
    for token in text.split():
        parts = _KNOWN_WORD.findall(token)
        if "".join(parts) == token:
            words += parts
        else:
            words += [token, *parts] if _WITHOUT_SPACES.match(token) else [token]
    return words
