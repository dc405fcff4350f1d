"""The manual's examples, run as written."""

import asyncio
import sys

from tests.harness.outboxes import examples

DJANGO_MODEL, DJANGO_SIGN_UP, SQLALCHEMY = examples("python")

WITH_DJANGO = """
import sys
import django
from django.conf import settings
from django.core.management import call_command
from django.db import transaction
from yarl import URL

url = URL(sys.argv[1])
database = {"NAME": url.name, "USER": url.user, "PASSWORD": url.password, "HOST": url.host, "PORT": url.port}
settings.configure(
    DATABASES={"default": {"ENGINE": "django.db.backends.postgresql", **database}},
    INSTALLED_APPS=["django.contrib.contenttypes", "django.contrib.auth", "shop"],
)
django.setup()
call_command("makemigrations", "shop")
call_command("migrate")
from shop.models import sign_up

sign_up("ada@example.com")
with transaction.atomic():
    sign_up("undone@example.com")
    transaction.set_rollback(True)
"""

WITH_SQLALCHEMY = """
import sys
from sqlalchemy import create_engine

engine = create_engine(sys.argv[1].replace("postgresql:", "postgresql+psycopg:"))
Base.metadata.create_all(engine)
with Session(engine) as session:
    sign_up(session, "ada@example.com")
    session.commit()
    sign_up(session, "undone@example.com")
    session.flush()
    session.rollback()

    from decimal import Decimal
    from uuid import UUID

    data = {"total": Decimal("19.90"), "at": datetime(2027, 1, 31, 9, 30), "lines": [{"id": UUID(int=1)}]}
    session.add(Outbox(form="contact", data=data))
    session.commit()
"""


WELCOME = {"email": "ada@example.com", "user_id": 1}


async def delivered_by(app, program, folder):
    await app.start_forebay()
    process = await asyncio.create_subprocess_exec(sys.executable, "-c", program, app.url, cwd=folder)
    assert await process.wait() == 0
    return sorted(await app.delivered(), key=len)


async def test_django(app, tmp_path):
    (tmp_path / "shop").mkdir()
    (tmp_path / "shop/__init__.py").touch()
    (tmp_path / "shop/models.py").write_text(DJANGO_MODEL + DJANGO_SIGN_UP)
    assert await delivered_by(app, WITH_DJANGO, tmp_path) == [WELCOME]


async def test_sqlalchemy(app, tmp_path):
    order = {"total": "19.90", "at": "2027-01-31T09:30:00", "lines": [{"id": "00000000-0000-0000-0000-000000000001"}]}
    assert await delivered_by(app, SQLALCHEMY + WITH_SQLALCHEMY, tmp_path) == [WELCOME, order]
