"""docs/guides/tasks.md and docs/tutorials/first-task.md, run as written."""

import asyncio
import os
import re
import tomllib

import pytest

from forebay.testing import inline
from tests.harness.light import run
from tests.harness.site import FOREBAY, forebay
from tests.harness.tools import ROOT
from tests.harness.waiting import eventually


def blocks(page, language):
    return re.findall(rf"(?s)```{language}\n(.*?)```", (ROOT / "docs" / page).read_text())


def test_the_references_examples():
    exec("\n".join(blocks("guides/tasks.md", "python")), names := {"__name__": __name__})
    names["test_sync"]()
    with inline():
        assert names["sync_and_count"].enqueue("acme").result() == 10


@pytest.mark.slow
async def test_the_tutorial(site, workers):
    install, first_result, month_end, _ = blocks("tutorials/first-task.md", "sh")
    first_task, billing, enqueuing = blocks("tutorials/first-task.md", "python")
    assert sum(map(bool, (install + first_task + first_result).splitlines())) == 10
    folder = workers.folder
    await forebay("init", cwd=folder)
    token = tomllib.loads((folder / "config.toml").read_text())["users"]["worker"]["token"]
    await site.start(f'[users.worker]\nrole = "worker"\ntoken = "{token}"')
    variables = {"FOREBAY_URL": site.url, "PATH": os.pathsep.join([str(FOREBAY.parent), os.environ["PATH"]])}

    (folder / "jobs.py").write_text(first_task)
    shell = workers.launch("sh", "-c", f"{first_result}wait", cwd=folder, token="", variables=variables)
    await eventually(lambda: "5" in shell.log().splitlines())
    (folder / "month_end.py").write_text(enqueuing)
    (folder / "jobs.py").write_text(first_task + billing)
    environment = os.environ | variables | {"FOREBAY_API_TOKEN": token}

    assert await asyncio.to_thread(run, "sh", "-c", month_end, cwd=folder, env=environment) == "Billed 398.00\n"
    assert await site.settled() == {"delivered": 21, "dead": 1}
    assert sorted(map(int, re.findall(r"Charging order (\d+)", shell.log()))) == list(range(1, 21))
