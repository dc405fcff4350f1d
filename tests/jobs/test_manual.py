"""docs/guides/jobs.md, run as written."""

import os
import re
from pathlib import Path

from tests.harness.site import FOREBAY
from tests.harness.waiting import eventually

PATH = os.pathsep.join([str(FOREBAY.parent), os.environ["PATH"]])
PAGE = (Path(__file__).parents[2] / "docs/guides/jobs.md").read_text()


def blocks(language):
    return re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)


async def test_a_first_job_takes_under_ten_lines(site, workers):
    table, code, commands = (blocks(language)[0] for language in ("toml", "python", "sh"))
    (workers.folder / "jobs.py").write_text(code)
    await site.start(table)

    script = commands.replace("http://127.0.0.1:8080", site.url) + "wait"
    shell = workers.launch("sh", "-c", script, cwd=workers.folder, variables={"FOREBAY_URL": site.url, "PATH": PATH})

    await eventually(lambda: "Hello, Ana" in shell.log())
    assert await site.settled() == {"delivered": 1}
    assert sum(bool(line.strip()) for line in (table + code + commands).splitlines()) < 10


def test_the_handler_passes_its_unit_test():
    names = {}
    exec("\n".join(blocks("python")), names)
    names["test_a_retry_deletes_nothing"]()
