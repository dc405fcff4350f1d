"""Enqueues in transactions, and drops the worker's connections. `manage.py shell` runs this with a worker running."""

from contextlib import suppress
from unittest import TestCase

from django.conf import settings
from django.db import connection, transaction
from site_app.tasks import query, query_async


def rows_in_the_outbox():
    with connection.cursor() as cursor:
        cursor.execute("select count(*) from forebay_outbox")
        return cursor.fetchone()[0]


with transaction.atomic():
    kept = query.enqueue(1)
    with suppress(ZeroDivisionError), transaction.atomic():
        query.enqueue(-1)
        raise ZeroDivisionError
    assert (kept.state(), rows_in_the_outbox()) == ("pending", int(settings.FOREBAY_OUTBOX))
    TestCase().assertRaisesRegex(RuntimeError, "has not committed", kept.result)
    assert query.using(connection=False).enqueue(2).result(timeout=30) == 2
assert kept.result(timeout=30) == 1

for _ in range(2):
    runs = [task.enqueue(n) for n in range(10) for task in (query, query_async)]
    assert [each.result(timeout=30) for each in runs] == sorted([*range(10)] * 2)
    with connection.cursor() as cursor:
        cursor.execute(
            """select pg_terminate_backend(pid, 5000) from pg_stat_activity
            where datname = current_database() and application_name = 'site' and pid <> pg_backend_pid()"""
        )
        assert cursor.rowcount >= 2
