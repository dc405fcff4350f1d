import django
from asgiref.sync import sync_to_async
from django.db import connection

from forebay import Worker

worker = Worker(concurrency=2)

if django.VERSION >= (6,):
    import site_app.django_tasks  # noqa: F401


def select(n):
    with connection.cursor() as cursor:
        cursor.execute("select %s", [n])
        return cursor.fetchone()[0]


@worker.task(max_attempts=1)
def query(n: int) -> int:
    return select(n)


@worker.task(max_attempts=1)
async def query_async(n: int) -> int:
    return await sync_to_async(select)(n)
