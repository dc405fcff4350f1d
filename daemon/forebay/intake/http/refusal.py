"""The exception that refuses a request, with its HTTP status and its reasons."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple


class Problem(NamedTuple):
    code: str
    message: str
    field: str | None = None
    # An HTML page for a visitor shows the entry named `text` from the form's `texts`, in place of `message`. `values`
    # fills in that entry's placeholders.
    text: str | None = None
    values: Mapping[str, str] = {}


class Refusal(Exception):
    def __init__(self, status: int, problems: Sequence[Problem], headers: Mapping[str, str] | None = None) -> None:
        super().__init__(" ".join(problem.message for problem in problems))
        self.status = status
        self.problems = problems
        self.extra_json: dict[str, str] = {}  # more members for a JSON reply
        self._headers = headers or {}

    @property
    def headers(self) -> dict[str, str]:
        """The reply's headers. They repeat the explanation, because a WebSocket client cannot read a refusal's body."""
        return {**self._headers, "Forebay-Error": str(self)[:500].encode("unicode_escape").decode()}


def refuse(status: int, code: str, message: str, field: str | None = None, *, text: str | None = None) -> Refusal:
    return Refusal(status, [Problem(code, message, field, text)])


def past_limit(setting: str, message: str, status: int = 413, *, text: str | None = None) -> Refusal:
    return refuse(status, "LIMIT_EXCEEDED", f"{message} (limits.{setting}).", text=text)


def unavailable(message: str) -> Refusal:
    problem = Problem("UNAVAILABLE", f"{message} Please try again shortly.", text="busy")
    return Refusal(503, [problem], {"Retry-After": "5"})
