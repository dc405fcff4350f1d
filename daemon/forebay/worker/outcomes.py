"""Turns what a handler returned or raised into the outcome that Forebay records, and logs the failures."""

import itertools
import logging
import sys
import traceback
from pathlib import Path
from typing import Any, NamedTuple

from forebay.worker.job import Reject, Retry
from forebay.worker.values import as_json

_MAX_TRACEBACK = 16_000
_MAX_MESSAGE = 1000
_PACKAGE = str(Path(__file__).parents[1])
_NO_LAST_RESORT = logging.NullHandler()  # without any handler, `logging` would print the exception's message


class LeftOut(NamedTuple):
    """Stands for a result that cannot be stored."""

    why: str


def done(name: str, job_id: str, result: object) -> dict[str, Any]:
    if not isinstance(result, LeftOut):
        try:
            return {"outcome": "done"} if result is None else {"outcome": "done", "result": as_json(result)}
        except ValueError as error:
            result = LeftOut(str(error))
    _log(logging.WARNING, name, job_id, f"{name} has finished, but its result cannot be kept: {result.why}")
    return {"outcome": "done", "left_out": result.why}


def not_done(name: str, job_id: str, error: BaseException, *, was_stopped: bool = False) -> dict[str, Any]:
    kind = type(error)
    details = {
        "error": kind.__name__,
        "traceback": _printable("".join(traceback.format_exception(error))[-_MAX_TRACEBACK:]),
        "exception": {"class": f"{kind.__module__}.{kind.__qualname__}", "message": _message_of(error)},
    }
    if was_stopped:
        return details | {"outcome": "unclear"}
    if isinstance(error, Retry):
        return details | {"outcome": "throttled" if error.cool_down else "failed", "after": error.after}
    _log(logging.ERROR, name, job_id, f"{name} raised {kind.__name__}", error)
    return details | {"outcome": "rejected" if isinstance(error, Reject) else "failed"}


def _log(level: int, name: str, job_id: str, text: str, error: BaseException | None = None) -> None:
    """Log a record. If the application has configured no logging, also print the record, without the error's message.

    That message may quote the job's data.
    """
    # The logger is created on first use, because `logging.config.dictConfig` disables the loggers that already exist.
    log = logging.getLogger("forebay.worker")
    log.addHandler(_NO_LAST_RESORT)
    log.log(
        level, "%s; see `forebay show %s --reveal`", text, job_id, exc_info=error, extra={"job": name, "job_id": job_id}
    )
    if not _has_output(log):
        frames = traceback.extract_tb(error.__traceback__) if error else []
        own_frames = list(itertools.dropwhile(lambda frame: frame.filename.startswith(_PACKAGE), frames))
        sys.stderr.write(f"{''.join(traceback.format_list(own_frames))}{text}; see `forebay show {job_id} --reveal`\n")


def _has_output(log: logging.Logger) -> bool:
    if any(not isinstance(each, logging.NullHandler) for each in log.handlers):
        return True
    return log.propagate and log.parent is not None and _has_output(log.parent)


def _message_of(error: BaseException) -> str:
    try:
        return _printable(str(error)[:_MAX_MESSAGE])
    except Exception:
        return ""


def _printable(text: str) -> str:
    return text.encode(errors="replace").decode()
