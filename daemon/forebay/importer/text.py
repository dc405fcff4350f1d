"""Opens a text file in the encoding that it was saved in."""

import io
import re
from collections.abc import Iterable
from typing import BinaryIO, TextIO

import chardet

from forebay.importer.rows import BadRow, Reading
from forebay.model.errors import ForebayError

_BLOCK = 1 << 17
_UNDECODED = re.compile("[\udc80-\udcff]")
# On a list of names every confidence is low, so an encoding is judged by its share of the best one's.
_NEARLY = 0.95
_NOT_FAR = 0.7
_OF_WINDOWS = ("cp125", "cp932", "cp949", "gb18030", "big5")  # nearly every file that is not Unicode is in one of these
_MOST_SHOWN = 8


def open_text(file: BinaryIO, reading: Reading) -> TextIO:
    """Invalid bytes are kept as surrogates, so that `undecoded` can reject just the rows that have them."""
    if not (encoding := reading.encoding):
        encoding = _encoding_of(sample := _sample(file))
        if not encoding.startswith("utf"):
            [line] = _telling_line([sample.decode(encoding, "replace")])
            reading.notes.append(
                f"The file was read as {encoding}; if {line!r} is wrong, name another with --encoding."
            )
    file.seek(0)
    text = io.TextIOWrapper(file, encoding, errors="surrogateescape", newline="")
    if text.read(1) != "\ufeff":
        text.seek(0)
    return text


def undecoded(line: int, text: str) -> BadRow | None:
    if text.isascii() or not _UNDECODED.search(text):
        return None
    return BadRow(line, "It is not in the encoding of the rest of the file; save the file as UTF-8.")


def _encoding_of(sample: bytes) -> str:
    guesses = chardet.detect_all(sample, ignore_threshold=True, prefer_superset=True, compat_names=False)
    if not (scores := {each["encoding"]: each["confidence"] for each in guesses if each["encoding"]}):
        raise ForebayError(f"the file is {guesses[0]['mime_type']}, not a table; save the rows as CSV or xlsx")
    best, usual = next(iter(scores)), [name for name in scores if name.startswith(_OF_WINDOWS)]

    def readings(names: Iterable[str], share: float = 0) -> dict[str, str]:
        """Each text that these would give, with the first encoding that gives it."""
        found: dict[str, str] = {}
        for name in names:
            if scores[name] >= share * scores[best]:
                found.setdefault(sample.decode(name, "replace"), name)
        return found

    # A rare encoding counts only as a clear winner. A tie with one shows that the file has few clues.
    likely = readings(usual, _NOT_FAR if len(readings(scores, _NEARLY)) > 1 else _NEARLY)
    if not readings(usual, _NEARLY):
        likely = readings([best, *usual[:1]])
    # One row that was pasted into a UTF-8 file must not garble all the others.
    as_utf8 = sample.decode(errors="replace")
    if not best.startswith("utf") and 2 * as_utf8.count("\ufffd") < len(re.findall("[^\0-\x7f]", as_utf8)):
        likely = {as_utf8: "utf-8"} | likely
    if len(likely) > 1:
        raise ForebayError(_choices(likely | readings(name for name in scores if name in (*usual, "mac-roman"))))
    return next(iter(likely.values()))


def _choices(readings: dict[str, str]) -> str:
    lines = zip(readings.values(), _telling_line(readings), strict=True)
    question = "the file's encoding is not certain; save it as UTF-8, or name the one in which this line is right:"
    return "\n".join([question, *(f"  --encoding {name:<10} {line!r}" for name, line in lines)][: 1 + _MOST_SHOWN])


def _telling_line(texts: Iterable[str]) -> list[str]:
    """The accented line on which these readings of a file disagree most, as each has it."""
    all_lines = zip(*(re.split("[\r\n]", text) for text in texts), strict=False)
    lines = max(all_lines, key=lambda each: (len(set(each)), not each[0].isascii()))
    start = max(next((n for n, letter in enumerate(lines[0]) if not letter.isascii()), 0) - 40, 0)
    return [line[start : start + 100] for line in lines]


def _sample(file: BinaryIO) -> bytes:
    """The first block that is not plain ASCII, since ASCII gives no clue to the encoding."""
    blocks = iter(lambda: file.read(_BLOCK), b"")
    return next((block for block in blocks if not block.isascii() or b"\0" in block), b"")
