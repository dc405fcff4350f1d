"""Makes an enqueue inside `transaction.atomic()` part of that transaction."""

from collections.abc import Callable

from django.apps import AppConfig
from django.conf import settings
from django.core.exceptions import ImproperlyConfigured
from django.db import DEFAULT_DB_ALIAS, connections

from forebay.worker.enqueuing import Framework


class ForebayConfig(AppConfig):  # type: ignore[misc]
    name = "forebay.django"
    label = "forebay"

    def ready(self) -> None:
        if uses_outbox() and connections[DEFAULT_DB_ALIAS].vendor != "postgresql":
            raise ImproperlyConfigured("FOREBAY_OUTBOX needs the default database to be PostgreSQL")
        Framework.open_transaction = open_transaction


def uses_outbox() -> bool:
    return bool(getattr(settings, "FOREBAY_OUTBOX", False))


class Atomic:
    """The transaction that this thread has open on the default database."""

    def __init__(self) -> None:
        self._connection = connections[DEFAULT_DB_ALIAS]
        self._has_committed = False
        self.outbox_connection = self._connection if uses_outbox() else None
        self.on_commit(lambda: setattr(self, "_has_committed", True))

    def on_commit(self, action: Callable[[], None]) -> None:
        self._connection.on_commit(action)

    def has_committed(self) -> bool:
        return self._has_committed


def open_transaction() -> Atomic | None:
    return Atomic() if connections[DEFAULT_DB_ALIAS].in_atomic_block else None
