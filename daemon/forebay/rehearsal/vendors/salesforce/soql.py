"""A strict parser for the part of SOQL that a connector needs.

    SELECT field, … FROM object [WHERE condition] [ORDER BY field [ASC|DESC], …] [LIMIT n]

A condition compares a field with a literal, or is `field IN (…)` or `field LIKE '…%…'`, or joins others with AND or OR.
"""

import operator
import re
from collections import deque
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

from forebay.rehearsal.vendors.base import Json, is_number, is_time, parse_time
from forebay.rehearsal.vendors.salesforce.org import Field, Org, Problem, timestamp

TOKEN = re.compile(r"\s*('(?:[^'\\\r\n]|\\.)*'|[\w:.+-]+|[<>!]=|[=<>(),])\s*")
ESCAPES = {"n": "\n", "r": "\r", "t": "\t", "b": "\b", "f": "\f", '"': '"', "'": "'", "\\": "\\"}
DATE = r"\d{4}-\d\d-\d\d"
DATETIME = DATE + r"T\d\d:\d\d:\d\d(\.\d{3})?(Z|[+-]\d\d:?\d\d)"
ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}

Condition = Callable[[Json], bool]
T = TypeVar("T")


def malformed(message: str) -> Problem:
    return Problem("MALFORMED_QUERY", message)


class Query:
    def __init__(self, text: str, org: Org) -> None:
        self._org = org
        self._tokens = _tokenize(text)
        self._expect("SELECT")
        names = self._list(self._next)
        self._expect("FROM")
        self.kind = self._next().capitalize()
        if self.kind not in org.records:
            raise Problem("INVALID_TYPE", f"sObject type '{self.kind}' is not supported.")
        self.names = [org.field(self.kind, name).name for name in names]
        if len(set(self.names)) < len(self.names):
            raise malformed("duplicate field selected")
        self._where = self._condition() if self._accept("WHERE") else None
        self._order = []
        if self._accept("ORDER"):
            self._expect("BY")
            self._order = self._list(self._ordering)
        self._limit = self._count() if self._accept("LIMIT") else None
        if self._tokens:
            raise malformed(f"unexpected token: {self._tokens[0]}")

    def run(self) -> list[Json]:
        # Salesforce promises no order without ORDER BY, so return newest first to expose a caller that relies on the
        # order.
        found = list(filter(self._where, reversed(self._org.records[self.kind].values())))
        for name, descending in reversed(self._order):
            found.sort(key=_nulls_first(name), reverse=descending)
        return found[: self._limit]

    def _next(self) -> str:
        if not self._tokens:
            raise malformed("unexpected end of query")
        return self._tokens.popleft()

    def _accept(self, word: str) -> bool:
        if found := bool(self._tokens) and self._tokens[0].upper() == word:
            self._tokens.popleft()
        return found

    def _expect(self, word: str) -> None:
        if not self._accept(word):
            raise malformed(f"expected {word}")

    def _list(self, read: Callable[[], T], separator: str = ",") -> list[T]:
        items = [read()]
        while self._accept(separator):
            items.append(read())
        return items

    def _count(self) -> int:
        if not (token := self._next()).isdigit():
            raise malformed(f"unexpected token: {token}")
        return int(token)

    def _ordering(self) -> tuple[str, bool]:
        name = self._org.field(self.kind, self._next()).name
        return name, not self._accept("ASC") and self._accept("DESC")

    def _condition(self) -> Condition:
        # SOQL has no operator precedence: a condition that mixes AND and OR must use parentheses.
        first = self._comparison()
        for word, combine in (("AND", all), ("OR", any)):
            if self._accept(word):
                return _joined(combine, [first, *self._list(self._comparison, word)])
        return first

    def _comparison(self) -> Condition:
        if self._accept("("):
            condition = self._condition()
            self._expect(")")
            return condition
        field = self._org.field(self.kind, self._next())
        if field.type == "textarea":
            raise Problem("INVALID_FIELD", f"field '{field.name}' can not be filtered in a query call")
        name, symbol = field.name, self._next().upper()
        if symbol == "IN":
            self._expect("(")
            values = set(self._list(lambda: self._literal(field)))
            self._expect(")")
            return lambda record: _folded(record.get(name)) in values
        if symbol == "LIKE":
            pattern = re.compile(".*".join(map(re.escape, self._literal(field).split("%"))))
            return lambda record: pattern.fullmatch(_folded(record.get(name) or "")) is not None
        if symbol not in ("=", "!=", *ORDERINGS):
            raise malformed(f"unexpected token: {symbol}")
        value = self._literal(field)
        if compare := ORDERINGS.get(symbol):
            return lambda record: None not in (value, record.get(name)) and compare(_folded(record[name]), value)
        return lambda record: (_folded(record.get(name)) == value) == (symbol == "=")

    def _literal(self, field: Field) -> Any:
        token = self._next()
        if token.lower() == "null":
            return None
        match field.type:
            case "boolean":
                if token.lower() in ("true", "false"):
                    return token.lower() == "true"
            case "double":
                if is_number(token):
                    return float(token)
            case "date":
                if re.fullmatch(DATE, token):
                    return token
            case "datetime":
                if re.fullmatch(DATETIME, token) and is_time(token):
                    return _folded(timestamp(parse_time(token)))
            case _:
                if token.startswith("'"):
                    return _folded(re.sub(r"\\(u[0-9a-fA-F]{4}|.)", _unescaped, token[1:-1]) or None)
        raise Problem("INVALID_FIELD", f"value of filter criterion for '{field.name}' must be of type {field.type}")


def _tokenize(text: str) -> deque[str]:
    tokens: deque[str] = deque()
    position = 0
    while position < len(text):
        if (match := TOKEN.match(text, position)) is None:
            raise malformed(f"unexpected character at column {position + 1}")
        tokens.append(match[1])
        position = match.end()
    return tokens


def _unescaped(match: re.Match[str]) -> str:
    if len(match[1]) > 1:
        return chr(int(match[1][1:], 16))
    if match[1].lower() not in ESCAPES:
        raise malformed(f"invalid escape sequence: {match[0]}")
    return ESCAPES[match[1].lower()]


def _folded(value: Any) -> Any:
    """Lower-case a string, because SOQL compares strings case-insensitively."""
    return value.lower() if isinstance(value, str) else value


def _joined(combine: Callable[[Iterable[bool]], bool], parts: list[Condition]) -> Condition:
    return lambda record: combine(part(record) for part in parts)


def _nulls_first(name: str) -> Callable[[Json], tuple[bool, Any]]:
    return lambda record: (record.get(name) is not None, _folded(record.get(name)))
