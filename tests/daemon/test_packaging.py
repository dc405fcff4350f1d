"""Each way to install it delivers."""

import asyncio
import re
import subprocess
import sys
from functools import partial

import openpyxl
import pytest
from PyInstaller.archive.readers import CArchiveReader

from forebay.rehearsal.http_api import HttpApi
from tests.connectors.vendors import KINDS, form, simulate
from tests.dispatch import test_spike
from tests.harness.console_client import Console
from tests.harness.receiver import assert_each_once
from tests.harness.site import forebay, one_hook
from tests.harness.tools import ROOT, binary, tool
from tests.harness.waiting import eventually

pytestmark = pytest.mark.system


async def run(*command, **options):
    done = await asyncio.to_thread(subprocess.run, command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


async def test_the_defining_test_passes_on_the_executable_with_no_python_on_path(site, api, stack, tmp_path):
    (empty := tmp_path / "empty").mkdir()
    site.program, site.variables = binary(), {"PATH": str(empty), "TMPDIR": str(tmp_path)}

    await test_spike.test_a_spike_during_an_outage_loses_and_doubles_nothing(site, api, stack)

    async with Console(site.instances[0]) as console:
        assert "Leads are flowing" in await console.get("/")
    assert await site.instances[0].stop() == 0
    # The list of commands imports every one of them.
    listed = await run(binary(), "--help", env=site.variables, cwd=empty)
    assert listed == (await forebay("--help")).out
    assert "0 instances running" in await run(binary(), "status", "-c", site.instances[0].config, env=site.variables)


async def test_the_executable_runs_several_processes(site, api):
    site.program, site.variables = binary(), {"FOREBAY_PROCESSES": "2"}
    instance = await site.start(one_hook(api))
    await eventually(lambda: len(instance.events("ready")) == 2)

    leads = await site.post_many(100)

    assert await site.settled() == {"delivered": 100}
    assert_each_once(api, leads)
    assert await instance.stop() == 0
    assert len(instance.events("stopped")) == 2


async def test_the_executable_holds_the_libraries_that_are_imported_late(site, stack, tmp_path):
    vendors = [await simulate(stack, kind) for kind in KINDS]
    site.program = binary()
    instance = await site.start(form(*KINDS) + "".join(each.tables() for each in vendors))
    book = openpyxl.Workbook()
    for row in (["email", "name"], ["ana@example.com", "Ana"]):
        book.active.append(row)
    book.save(tmp_path / "leads.xlsx")

    await run(binary(), "import", tmp_path / "leads.xlsx", "--form", "contact", "--config", instance.config)

    assert await site.settled() == {"delivered": len(KINDS)}
    assert await instance.stop() == 0


async def test_the_executable_has_time_zones_and_tracing(site, api, stack):
    collector = await stack.enter_async_context(HttpApi())
    site.program = binary()
    site.variables = {"PYTHONTZPATH": "", "OTEL_EXPORTER_OTLP_ENDPOINT": collector.url}
    schedule = """
        [schedules.rare]
        form = "contact"
        cron = "0 0 29 2 *"
        timezone = "Asia/Tokyo"
        items = [{ data = { n = 1 } }]
    """
    instance = await site.start(one_hook(api) + schedule)

    await site.outcome(await site.post({"n": "1"}))

    await collector.wait_until(lambda: any(b"deliver hook" in call.body for call in collector.calls))
    assert await instance.stop() == 0


def test_the_executable_needs_no_newer_glibc_than_ubuntu_22_04_has():
    archive = CArchiveReader(str(binary()))
    libraries = [archive.extract(name) for name in archive.toc if ".so" in name]
    assert max(int(minor) for each in libraries for minor in re.findall(rb"GLIBC_2\.(\d+)", each)) <= 35


async def says_leads_flow(instance):
    """The console goes by what instances last reported, which lags behind a change of owner."""
    async with Console(instance) as console:
        return "Leads are flowing" in await console.get("/")


async def test_a_wheel_and_a_git_url_each_install_and_deliver(site, api, tmp_path):
    """Both go into one new environment in turn, since fetching the dependencies is what takes time."""
    pip = (sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check")
    await run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
    into_venv = (*pip, "--python", tmp_path / "venv/bin/python")
    await run(*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT)
    commit = (await run(tool("git"), "rev-parse", "HEAD", cwd=ROOT)).strip()
    site.program, leads = tmp_path / "venv/bin/forebay", []

    for source in (*tmp_path.glob("*.whl"), f"git+{ROOT.as_uri()}@{commit}"):
        await run(*into_venv, "install", "--no-compile", "-c", ROOT / "constraints.txt", source, cwd=tmp_path)
        instance = await site.start(one_hook(api))
        leads.append(await site.post({"source": len(leads)}))
        await site.outcome(leads[-1])
        await eventually(partial(says_leads_flow, instance))
        await run(site.program, "--help", cwd=tmp_path)
        assert await instance.stop() == 0
        await run(*into_venv, "uninstall", "--yes", "forebay")

    assert len(leads) == 2
    assert_each_once(api, leads)
