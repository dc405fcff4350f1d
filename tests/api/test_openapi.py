import asyncio
import re
import sys
from pathlib import Path
from unittest.mock import Mock

import pytest
from aiohttp import web

from forebay.api import add_api, add_management_api
from forebay.config.load import load
from forebay.intake.http.app import public_app
from forebay.intake.http.context import AppContext
from forebay.jobs.routes import WorkerRoutes
from forebay.jobs.task_routes import TaskRoutes
from tests.harness.front import form
from tests.harness.site import API_TOKEN

pytestmark = pytest.mark.asyncio(loop_scope="module")

TABLES = form("contact", "uploads = true", 'webhook = { sender = "jotform", url_secret = "a-long-secret-in-the-url" }')
TABLES += "[jobs.work]\n"


@pytest.mark.slow
async def test_every_reply_to_generated_requests_is_as_described(front, tmp_path):
    batch = await front.site.batch(1)
    [task] = (await front.site.batch(1, form="work"))["items"]
    (tmp_path / "schemathesis.toml").write_text(f"""
        [parameters]
        "path.form" = "contact"
        "path.name" = "work"
        "query.wait" = 0
        [[operations]]
        include-operation-id = ["getTask", "cancelTask"]
        parameters = {{ "path.id" = "{task["id"]}" }}
        [[operations]]
        include-operation-id = "getSubmission"
        parameters = {{ "path.id" = "{batch["items"][0]["id"]}" }}
        [[operations]]
        include-operation-id = "getBatch"
        parameters = {{ "path.id" = "{batch["batch_id"]}" }}
    """)
    checks = (
        "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance,ignored_auth"
    )
    process = await asyncio.create_subprocess_exec(
        Path(sys.executable).with_name("schemathesis"),
        *("run", f"{front.instance.url}/openapi.json", "--header", f"Authorization: Bearer {API_TOKEN}"),
        *("--checks", checks, "--max-examples", "60", "--seed", "1", "--phases", "examples,coverage,fuzzing"),
        *("--exclude-tag", "management"),
        cwd=tmp_path,
        stdout=asyncio.subprocess.PIPE,
    )
    report, _ = await process.communicate()

    assert process.returncode == 0, report.decode()
    assert (await front.site.status())["submissions"] > 50


async def test_every_route_of_the_api_is_described(front):
    context = AppContext(load(front.instance.config), await front.site.ledger(), spool=Mock())
    add_api(
        app := public_app(context),
        context,
        WorkerRoutes(context, Mock(), Mock()).routes,
        TaskRoutes(context, Mock()).routes,
    )
    add_management_api(admin := web.Application(), context.config, context.ledger)
    routes = [*app.router.routes(), *admin.router.routes()]
    served = {(route.method.lower(), route.resource.canonical) for route in routes if route.method not in ("HEAD", "*")}
    paths = (await front.request("GET", "/openapi.json"))["paths"]
    described = {(method, path) for path in paths for method in paths[path]}

    assert {each for each in served if each[1].startswith("/v1/")} <= described <= served


async def test_every_schema_is_referred_to_and_every_reference_has_its_schema(front):
    description = await front.request("GET", "/openapi.json")
    referred_to = set(re.findall(r'"#/components/schemas/(\w+)"', description.body.decode()))

    assert referred_to == description["components"]["schemas"].keys()
