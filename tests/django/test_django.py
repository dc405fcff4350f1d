"""The Django app, with real daemons, workers and databases. `project` is the Django project that these tests run."""

import asyncio
import os
import sys
from pathlib import Path

import pytest

from tests.harness.light import install_on_new_python, run
from tests.harness.site import API_TOKEN, FOREBAY
from tests.harness.waiting import eventually

PROJECT = Path(__file__).parent / "project"


@pytest.fixture
async def manage(app, site, workers, monkeypatch):
    await app.start_forebay()
    for name, value in {"FOREBAY_URL": site.url, "FOREBAY_API_TOKEN": API_TOKEN, "FOLDER": workers.folder}.items():
        monkeypatch.setenv(name, str(value))

    async def manage(python, *arguments, **variables):
        return await asyncio.to_thread(run, python, PROJECT / "manage.py", *arguments, env=os.environ | variables)

    return manage


@pytest.mark.parametrize(
    ("command", "variables"),
    [
        ((sys.executable, "manage.py", "forebay_work", "--max-jobs", "1000"), {"OUTBOX": "1"}),
        pytest.param((FOREBAY, "work", "plain:worker"), {}, marks=pytest.mark.slow),
    ],
    ids=["forebay_work and an outbox", "forebay work and on_commit"],
)
async def test_transactions_and_dropped_connections(site, workers, manage, command, variables):
    await manage(sys.executable, "migrate")
    workers.launch(*command, cwd=PROJECT)

    await manage(sys.executable, "shell", "-c", "import transactions", **variables)

    assert await site.settled() == {"delivered": 42}


@pytest.mark.slow
async def test_django_6_with_its_tasks_and_a_connection_pool(site, workers, manage, tmp_path):
    python = await asyncio.to_thread(install_on_new_python, tmp_path, "django==6.*", "psycopg[binary,pool]") / "python"
    await manage(python, "migrate")
    worker = workers.launch(python, PROJECT / "manage.py", "forebay_work", cwd=tmp_path, variables={"POOL": "1"})
    await eventually(lambda: worker.log().count(": connected") == 4)

    await manage(python, "shell", "-c", "import unittest; unittest.main('backend_checks', argv=['checks'])")
    await manage(python, "shell", "-c", "import transactions")

    worker.press_ctrl_c()
    assert await worker.exit_code() == 0
