"""The HTTP status by which the console and the API report an operation's error."""

from forebay.model.errors import Away, ForebayError
from forebay.operations.actions.history import NotFound
from forebay.operations.auth import TooManyGuesses
from forebay.operations.context import NotAllowed

_STATUSES = {NotAllowed: 403, NotFound: 404, TooManyGuesses: 429, Away: 503}


def status_of(error: ForebayError) -> int:
    return next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 409)
