"""Logging: readable on a terminal, JSON anywhere else, and free of lead data in both."""

import logging
import sys
import traceback

import structlog
from structlog.typing import EventDict, Processor

# This logger only stores the current level, because structlog's level cannot be changed after first use.
_level_holder = logging.getLogger("forebay")


def set_level(level: str) -> None:
    _level_holder.setLevel(level.upper())


def is_debugging() -> bool:
    return _level_holder.isEnabledFor(logging.DEBUG)


def configure(level: str) -> None:
    set_level(level)
    shared: list[Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        _traceback_without_messages,
    ]
    renderer: Processor = (
        structlog.dev.ConsoleRenderer() if sys.stderr.isatty() else structlog.processors.JSONRenderer()
    )
    structlog.configure(
        processors=[_drop_below_level, *shared, renderer],
        wrapper_class=structlog.make_filtering_bound_logger(logging.DEBUG),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
        cache_logger_on_first_use=True,
    )
    libraries = logging.StreamHandler()
    libraries.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=[structlog.stdlib.add_logger_name, _without_arguments, *shared],
            processors=[structlog.stdlib.ProcessorFormatter.remove_processors_meta, renderer],
        )
    )
    logging.basicConfig(level=logging.WARNING, handlers=[libraries], force=True)
    # Forebay logs each broker error once itself, and answers a multipart parsing error with a 400.
    for name in ("aiormq", "aio_pika", "python_multipart"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    logging.getLogger("asyncio").addFilter(_should_log)


def _drop_below_level(_logger: object, method: str, event: EventDict) -> EventDict:
    if not _level_holder.isEnabledFor(logging.getLevelNamesMapping().get(method.upper(), logging.ERROR)):
        raise structlog.DropEvent
    return event


def _should_log(record: logging.LogRecord) -> bool:
    """Hide the duplicate, unretrieved error that asyncpg leaves when the server closes a connection between queries."""
    error = record.exc_info[1] if record.exc_info else None
    is_unread = str(record.msg).startswith("Future exception was never retrieved")
    return not (is_unread and type(error).__name__ == "ConnectionDoesNotExistError")


def _without_arguments(_logger: object, _method: str, event: EventDict) -> EventDict:
    """Keep only the first line of a library's message template, since the rest may hold lead data."""
    event["event"] = str(event["_record"].msg).partition("\n")[0]
    return event


def _traceback_without_messages(_logger: object, _method: str, event: EventDict) -> EventDict:
    """Log an exception's type and stack frames, but not its message, which may quote lead data."""
    if info := event.pop("exc_info", None):
        error = info[1] if isinstance(info, tuple) else sys.exception()
        event["exception"] = _describe(error) if error else None
    return event


def _describe(error: BaseException) -> str:
    text = "".join(traceback.format_tb(error.__traceback__)) + type(error).__name__
    members = error.exceptions if isinstance(error, BaseExceptionGroup) else ()
    return "\n".join([text, *map(_describe, members)])
