"""The charsets of pages that are not in UTF-8, read as browsers write them."""

import codecs
import re
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from forebay.model.countries import LEGACY_CHARSETS

# Prefixes of the accepted codecs. Python also has transforms and escapes, which can produce invalid text.
_SUPPORTED = ("utf-8", "ascii", "iso8859-", "cp", "koi8-", "shift_jis", "euc_", "gb", "big5", "mac-", "iso2022_jp")

# Charset labels that mean a different Python codec in browsers, usually a superset.
_IN_BROWSERS = {
    "big5": "cp950",
    "euc-kr": "cp949",
    "gb2312": "gbk",
    "iso-8859-1": "cp1252",
    "iso-8859-8-i": "iso8859-8",
    "shift_jis": "cp932",
    "windows-874": "cp874",
    "x-mac-cyrillic": "mac-cyrillic",
}

_WEB_DEFAULT = "cp1252"  # what browsers in most countries assume for a page that declares no charset
_COMMON = (_WEB_DEFAULT, "cp1250", "cp1251", "cp1253", "cp1254", "cp932", "cp949", "gbk", "cp950")
_SAMPLE_BYTES = 4096
# A short text scores almost alike in several charsets, and the default is by far the most common. So another charset
# raises a doubt only if its score is higher by the first factor, and is chosen only if it is higher by the second.
_DOUBTED_AT, _OUTDONE_AT = 1.5, 4


def _gbk_euro(error: UnicodeError) -> tuple[str, int]:
    """Decode the euro sign of GBK, which browsers send and Python's codec lacks."""
    if isinstance(error, UnicodeDecodeError) and error.encoding == "gbk" and error.object[error.start] == 0x80:
        return "€", error.start + 1
    raise error


codecs.register_error("forebay.gbk_euro", _gbk_euro)


class Charset(NamedTuple):
    codec: str
    errors: str = "forebay.gbk_euro"
    is_of_page: bool = False  # True if a browser encoded the text in this charset because its page uses it

    def decode(self, raw: bytes) -> str:
        return raw.decode(self.codec, self.errors)

    def as_typed(self, text: str) -> str:
        """Restore characters that a browser sent as references such as `&#321;` because the charset lacks them."""

        def restore(reference: re.Match[str]) -> str:
            with suppress(ValueError):
                character = chr(int(reference[1]))
                if character.encode() and not character.encode(self.codec, "ignore"):
                    return character
            return reference[0]

        return re.sub(r"&#([0-9]{3,7});", restore, text)


@lru_cache(maxsize=64)
def charset_named(label: bytes, *, is_of_page: bool = False) -> Charset | None:
    with suppress(LookupError, ValueError):
        text = label.decode().strip().lower()
        if (name := codecs.lookup(_IN_BROWSERS.get(text, text)).name).startswith(_SUPPORTED):
            return Charset(name, is_of_page=is_of_page and name != "utf-8")
    return None


def undeclared_charset(texts: list[bytes], country: str | None) -> tuple[Charset, bool]:
    """Choose the charset of a page that does not name it. Returns the charset, and whether the choice is settled.

    The form's country settles it. Without a country, it is settled if the text reads well in the web's default.
    """
    whole = b"\n".join(each for each in texts if not each.isascii())
    expected = LEGACY_CHARSETS.get(country or "")
    scores = {codec: _score(whole, codec) for codec in expected or _COMMON if _decodes(whole, codec)}
    if not scores:
        return Charset((expected or _COMMON)[0], "replace", is_of_page=True), False
    best = max(scores, key=scores.__getitem__)
    if expected or _WEB_DEFAULT not in scores:
        return Charset(best, is_of_page=True), bool(expected)
    default = Charset(_WEB_DEFAULT, is_of_page=True)
    if scores[best] <= _DOUBTED_AT * scores[_WEB_DEFAULT] or Charset(best).decode(whole) == default.decode(whole):
        return default, True
    return default if scores[best] <= _OUTDONE_AT * scores[_WEB_DEFAULT] else Charset(best, is_of_page=True), False


def _score(raw: bytes, codec: str) -> float:
    import chardet  # slow to import, and seldom needed

    sample = raw[:_SAMPLE_BYTES]
    found = chardet.detect(sample, include_encodings=[codec], no_match_encoding=None, empty_input_encoding=None)
    return found["confidence"]


def _decodes(raw: bytes, codec: str) -> bool:
    with suppress(UnicodeError):
        Charset(codec).decode(raw)
        return True
    return False
