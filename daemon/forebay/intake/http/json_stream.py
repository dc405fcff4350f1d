"""Reads a large JSON document one value at a time, since parsing it all could use fifty times its size."""

import io
import json
import re
from collections.abc import Iterator
from typing import Any, BinaryIO

from forebay.model import exact_json

_SPACE = re.compile(r"[ \t\r\n]*")
_FIRST_ELEMENT = re.compile(r"\[\s*(\S)")
_LONGEST_TOKEN = 16  # a number, word or escape that ends this close to the buffer's end may be incomplete


class ValueTooLarge(Exception):
    pass


class JsonStream:
    """A streaming JSON reader.

    Raises `ValueError` for invalid JSON, and `ValueTooLarge` if one value exceeds `longest` or `most_members`.
    """

    def __init__(self, file: BinaryIO, *, longest: int, most_members: int, step: int = 1 << 16) -> None:
        encoding = json.detect_encoding(file.read(4))
        file.seek(0)
        self._file = io.TextIOWrapper(file, encoding)
        self._longest, self._most_members, self._step = longest, most_members, step
        self._buffer, self._at, self._ended = "", 0, False
        self._line, self._line_at = 1, 0

    @property
    def line(self) -> int:
        """The line that the next value begins on."""
        self.peek()
        return self._line_of(self._at)

    def peek(self) -> str:
        """The next character that is not white space; empty at the end."""
        while True:
            self._at = _SPACE.match(self._buffer, self._at).end()  # type: ignore[union-attr]
            if self._at < len(self._buffer) or self._ended:
                return self._buffer[self._at : self._at + 1]
            self._read_more()

    def begins_list_of_objects(self) -> bool:
        while self.peek() == "[":
            if (first := _FIRST_ELEMENT.match(self._buffer, self._at)) or self._ended:
                return bool(first and first[1] == "{")
            self._read_more()
        return False

    def value(self) -> Any:
        self.peek()
        while True:
            safe_until = len(self._buffer) - _LONGEST_TOKEN
            try:
                value, end = exact_json.load_at(self._buffer, self._at)
            except json.JSONDecodeError as error:
                if self._ended or (error.pos < safe_until and not error.msg.startswith("Unterminated")):
                    raise self._malformed(error.msg.removesuffix(" at"), error.pos) from None
            else:
                if self._ended or end < safe_until:
                    self._at = end
                    return value
            self._read_more()

    def elements(self) -> Iterator[None]:
        """Yield once before each element of an array. The caller must then read that element."""
        return self._separated("[", "]")

    def members(self) -> Iterator[str]:
        """Yield each member name of an object. The caller must then read that member's value."""
        for _ in self._separated("{", "}"):
            if self.peek() != '"':
                raise self._malformed("Expecting a name in double quotes", self._at)
            name = self.value()
            self._expect(":")
            yield name

    def end(self) -> None:
        if self.peek():
            raise self._malformed("Extra data", self._at)

    def _separated(self, opening: str, closing: str) -> Iterator[None]:
        self._expect(opening)
        if self.peek() != closing:
            yield
            while self.peek() != closing:
                self._expect(",")
                yield
        self._at += 1

    def _expect(self, mark: str) -> None:
        if self.peek() != mark:
            raise self._malformed(f"Expecting '{mark}'", self._at)
        self._at += 1

    def _read_more(self) -> None:
        unread = self._buffer[self._at :]
        if len(unread) > self._longest or sum(map(unread.count, ",[{")) > self._most_members:
            raise ValueTooLarge
        self._line_of(self._at)
        more = self._file.read(max(self._step, len(unread)))
        self._buffer, self._at, self._line_at, self._ended = unread + more, 0, 0, not more

    def _line_of(self, position: int) -> int:
        self._line += self._buffer.count("\n", self._line_at, position)
        self._line_at = position
        return self._line

    def _malformed(self, problem: str, position: int) -> ValueError:
        return ValueError(f"{problem} on line {self._line_of(position)}")
