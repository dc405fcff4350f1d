"""Converts what a worker reports about a job into an outcome."""

import re
from typing import Any

from forebay.config.units import DAY_S
from forebay.model import exact_json
from forebay.model.outcomes import Done, Failed, NotDone, Rejected, Scope, Throttled, Unclear, Withheld

_FAILURES = {"failed": Failed, "rejected": Rejected, "throttled": Throttled, "unclear": Unclear}

_TYPE_NAME = re.compile(r"[A-Za-z_][\w.:]{0,79}", re.ASCII)

_LONGEST_TRACEBACK = 16 << 10

_LONGEST_WAIT_S = 365 * DAY_S

_LARGEST_RESULT = 2 << 20


class _Postponed(Failed):
    backs_off = False


def outcome_of(report: dict[str, Any]) -> Done | NotDone:
    """Whatever else is wrong with a report, the job did run, so it is unclear and never simply sent again."""
    kind = report.get("outcome")
    if kind == "done":
        return _done(report.get("result"), report.get("left_out"))
    if kind == "unstarted":
        return Withheld("it was not started")
    if not isinstance(kind, str) or kind not in _FAILURES:
        return unclear("the worker reported an unknown outcome")
    # A cause is logged, so only the name of an error's type can be one.
    error, after, traceback = report.get("error"), report.get("after"), report.get("traceback")
    cause = error if isinstance(error, str) and _TYPE_NAME.fullmatch(error) else kind
    failure = (_Postponed if kind == "failed" and isinstance(after, int | float) else _FAILURES[kind])(cause)
    if isinstance(after, int | float):
        failure.wait_s = float(min(max(after, 0), DAY_S if kind == "throttled" else _LONGEST_WAIT_S))
    if isinstance(traceback, str):
        failure.exchange = {"traceback": traceback[-_LONGEST_TRACEBACK:].encode(errors="replace").decode()}
    return failure.blaming(Scope.DELIVERY) if failure.scope else failure


def unclear(cause: str) -> Unclear:
    """A worker's fault opens no breaker: the other workers carry on, and with none, jobs wait anyway."""
    return Unclear(cause).blaming(Scope.DELIVERY)


def _done(result: Any, left_out: object) -> Done:
    try:
        is_kept = not left_out and (result is None or len(exact_json.dumps([result])) <= _LARGEST_RESULT)
    except TypeError:
        is_kept = False
    return Done(result=result) if is_kept else Done(left_out={"result": "it is not JSON, or is too large"})
