"""`forebay-client`: the client, the jobs API and `forebay work`, without the daemon."""

import ast
import asyncio
import re
import subprocess
import sys
import tomllib

import pytest

from tests.harness.light import PIP, install, pip, run
from tests.harness.site import API_TOKEN
from tests.harness.tools import ROOT, tool

PROJECT = tomllib.loads((ROOT / "client/pyproject.toml").read_text())
LOWEST = dict(re.match(r"([\w-]+)>=([\d.]+)", each).groups() for each in PROJECT["project"]["dependencies"])
# An application that uses the integration with one of these has already installed it.
OPTIONAL = {"asgiref", "django", "django_tasks", "psycopg", "sqlalchemy"}
ORDINARY_PINS = [
    "django==5.2.*",
    "pydantic==2.9.*",
    "aiohttp==3.10.*",
    "cryptography==43.*",
    "click==8.1.*",
    "opentelemetry-sdk==1.27.*",
    "celery==5.5.*",
]

SUBMIT = """
import asyncio, sys
from forebay.client import AsyncClient, Client, Item

Client(*sys.argv[1:]).submit("work", {"n": 0, "steps": ["one"], "permits": 1})
asyncio.run(AsyncClient(*sys.argv[1:]).send("work", [Item({"n": n, "steps": ["one"]}) for n in (1, 2)]))
"""


def imports_of(file):
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.Import):
            yield from (each.name for each in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (node.module, *(f"{node.module}.{each.name}" for each in node.names))


def test_the_parts_import_only_each_other_and_the_declared_dependencies():
    package = ROOT / "daemon/forebay"
    parts = [package / each for each in PROJECT["tool"]["hatch"]["build"]["hooks"]["custom"]["parts"]]
    files = {file for part in parts for file in (part, *part.rglob("*")) if file.suffix == ".py"}
    names = {name for file in files for name in imports_of(file)}

    paths = {ROOT / "daemon" / name.replace(".", "/") for name in names}
    needed = {file for path in paths for file in (path.with_suffix(".py"), path / "__init__.py") if file.exists()}
    only_with_the_daemon = {package / each for each in ("cli/derived.py", "daemon/hangups.py")}
    assert needed - files == only_with_the_daemon
    libraries = {name.partition(".")[0] for name in names} - {"forebay", *sys.stdlib_module_names}
    assert libraries - OPTIONAL - {"pydantic_core", "typing_extensions"} == LOWEST.keys()


async def run_three_jobs(site, workers, programs):
    await site.start("[jobs.work]")
    worker = workers.launch(programs / "forebay", "work", "app:threads", "--url", site.url, "--max-memory", "1GB")
    await asyncio.to_thread(run, programs / "python", "-c", SUBMIT, site.url, API_TOKEN)

    assert await site.settled() == {"delivered": 3}
    assert workers.numbers("step") == [0, 1, 2]
    worker.press_ctrl_c()
    assert await worker.exit_code() == 0


@pytest.mark.slow
async def test_it_works_on_the_lowest_versions_that_it_allows(site, workers, tmp_path):
    programs = install(tmp_path, *(f"{name}=={version}" for name, version in LOWEST.items()))

    await run_three_jobs(site, workers, programs)

    assert re.findall(r"(?m)^  (\w+)  ", run(programs / "forebay", "--help")) == ["work"]
    refusal = subprocess.run([programs / "forebay", "serve"], capture_output=True, text=True)
    assert (refusal.returncode, "use the full package" in refusal.stderr) == (2, True)
    assert list(programs.parent.glob("lib/*/site-packages/forebay/py.typed"))


@pytest.mark.system
async def test_it_works_beside_an_applications_ordinary_pins(site, workers, tmp_path):
    await run_three_jobs(site, workers, install(tmp_path, *ORDINARY_PINS))


@pytest.mark.system
def test_a_path_a_wheel_a_source_distribution_and_a_git_url_install_the_same_files(tmp_path):
    programs = install(tmp_path, "hatchling")
    run(programs / "hatchling", "build", "-t", "sdist", "-d", tmp_path, cwd=ROOT / "client")
    run(*PIP, "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT / "client")
    commit = run(tool("git"), "rev-parse", "HEAD", cwd=ROOT).strip()
    [package], [wheel], [sdist] = (tmp_path.glob(each) for each in ("venv/lib/*/*/forebay", "*.whl", "*.tar.gz"))

    def installed():
        return {file for file in package.rglob("*") if file.is_file() and file.suffix != ".pyc"}

    from_the_path = installed()
    for source in (wheel, sdist, f"git+{ROOT.as_uri()}@{commit}#subdirectory=client"):
        pip(programs, "uninstall", "--yes", "forebay-client")
        assert not installed()
        install(tmp_path, source=source)
        assert installed() == from_the_path
        assert "--max-jobs" in run(programs / "forebay", "work", "--help")


@pytest.mark.system
def test_it_is_lighter_than_celery(tmp_path):
    def size(name, source):
        return sum(file.lstat().st_size for file in install(tmp_path / name, source=source).parent.rglob("*"))

    assert size("light", ROOT / "client") < size("celery", "celery==5.5.*")


@pytest.mark.system
def test_the_full_package_works_beside_it_and_refuses_to_serve_with_mixed_versions(tmp_path):
    programs = install(tmp_path, "-c", ROOT / "constraints.txt", source=ROOT)
    install(tmp_path)
    run(programs / "forebay", "init", cwd=tmp_path)
    assert "--local" in run(programs / "forebay", "serve", "--help")

    [metadata] = tmp_path.glob("venv/lib/*/*/forebay-*.dist-info/METADATA")
    metadata.write_text(re.sub(r"(?m)^Version: .*", "Version: 0.0.1", metadata.read_text()))
    refusal = subprocess.run([programs / "forebay", "serve"], capture_output=True, text=True, cwd=tmp_path)
    assert (refusal.returncode, "has overwritten a part of forebay 0.0.1" in refusal.stderr) == (2, True)
