"""What the management API does, and what it refuses. Its roles are in test_roles."""

import asyncio
import json
import sys
from pathlib import Path

import pytest

from forebay.rehearsal.simulator import Reply
from tests.harness.front import (
    form,
    front,  # noqa: F401
)
from tests.harness.site import ADMIN_TOKEN

pytestmark = pytest.mark.asyncio(loop_scope="module")

TABLES = form("contact")
AS_ADMIN = {"Authorization": f"Bearer {ADMIN_TOKEN}"}


@pytest.fixture
def call(front):  # noqa: F811
    async def call(route, body=None, status=200):
        method, path = route.split()
        url, data = f"{front.instance.admin_url}/v1/admin{path}", json.dumps(body) if isinstance(body, dict) else body
        async with front.site.http.request(method, url, data=data, headers=AS_ADMIN) as reply:
            assert reply.status == status, await reply.text()
            return await reply.json() if reply.content_type == "application/json" else await reply.text()

    return call


async def test_a_dead_lead_is_found_corrected_replayed_resent_and_erased(front, call):  # noqa: F811
    site, api = front.site, front.api
    earlier = max((each["at"] for each in (await call("GET /audit?limit=1"))["entries"]), default="")  # other tests'
    api.fault = lambda each: Reply(422) if b"exmaple" in each.body else None
    lead = await site.post({"email": "ana@exmaple.com"})
    await site.outcome(lead)

    assert [each["submission_id"] for each in (await call("GET /dead?reason=rejected"))["deliveries"]] == [lead]
    assert [each["id"] for each in (await call("GET /submissions?state=dead"))["submissions"]] == [lead]
    edited = await call(f"POST /submissions/{lead}/edit", '{"set": {"email": "ana@example.com", "price": 1.10}}')
    assert (edited["fields"], edited["dead"]) == (["email", "price"], ["hook"])
    dry_run = await call("POST /destinations/hook/replay", {"dry_run": True})
    assert (dry_run["matched"], dry_run["replayed"], len(dry_run["requests"])) == (1, 0, 1)
    assert (await call("POST /destinations/hook/replay"))["states"] == {"delivered": 1}
    assert (await call("POST /destinations/hook/resend", {"forms": ["contact"]}))["resent"] == 1
    assert len(front.calls_with('"price":1.10')) == 2
    revealed = await call(f"POST /submissions/{lead}/reveal")
    assert [(each["by"], each["data"]) for each in revealed["earlier_versions"]] == [
        ("admin", {"email": "ana@exmaple.com"})
    ]
    assert '"ana@example.com","1.10"' in await call("POST /export", {"format": "csv"})
    assert (await call("POST /people/erase", {"who": "ana@example.com"}))["still_held_by"] == ["hook"]

    first = (await call("GET /audit?actor=admin&limit=3"))["entries"]
    rest = (await call(f"GET /audit?before={first[-1]['at'].replace('+00:00', 'Z')}"))["entries"]
    actions = ["erased a person", "exported", "revealed", "resent", "replayed", "edited"]
    assert [each["action"] for each in first + rest if each["at"] > earlier] == actions
    assert [each["action"] for each in (await call(f"GET /audit?subject={lead}&action=edited"))["entries"]] == [
        "edited"
    ]
    assert (await call("GET /audit?actor=nobody"))["entries"] == []


async def test_a_request_that_might_mean_more_than_its_caller_did_changes_nothing(front, call):  # noqa: F811
    held = await front.site.post({"name": "Bo", "_gotcha": "x"})

    for route, body, status in (
        ("POST /quarantine/discard", {}, 422),
        ("POST /quarantine/discard", {"ids": []}, 422),
        ("POST /quarantine/discard", {"ids": None, "reason": ""}, 422),
        ("POST /quarantine/discard", {"all": True, "dry_run": True}, 422),
        ("POST /quarantine/discard?dry_run=true", {"all": True}, 400),
        ("POST /quarantine/discard", "[]", 400),
        ("POST /quarantine/discard", " " * 2**21, 413),
        ("POST /destinations/hook/cancel", {}, 422),
        ("POST /destinations/hoook/cancel", {"all": True}, 409),
        ("POST /quarantine/discard", {"forms": ["contcat"]}, 409),
        ("POST /quarantine/discard", {"reason": "hunnypot"}, 409),
        ("POST /quarantine/discard", '{"reason": "invalid", "reason": "honeypot"}', 422),
        ("POST /destinations/hook/cancel", {"all": True, "name": "another"}, 422),
        ("GET /submissions?state=dead&state=quarantined", None, 422),
        ("POST /people/erase", {}, 422),
        ("GET /quarantine/discard", None, 404),
    ):
        assert (await call(route, body, status))["errors"]

    assert await call("POST /quarantine/discard", {"all": True}) == {"discarded": 1}
    await call(f"GET /submissions/{held}", status=404)


@pytest.mark.slow
async def test_every_reply_to_generated_requests_is_as_described(front, tmp_path):  # noqa: F811
    await front.site.batch(3)
    (tmp_path / "schemathesis.toml").write_text("""
        [[operations]]
        include-path-regex = "/destinations/"
        parameters = { "path.name" = "hook" }
    """)
    process = await asyncio.create_subprocess_exec(
        Path(sys.executable).with_name("schemathesis"),
        *("run", f"{front.instance.admin_url}/openapi.json", "--url", front.instance.admin_url),
        *("--header", f"Authorization: Bearer {ADMIN_TOKEN}", "--include-tag", "management"),
        *(
            "--checks",
            "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance",
        ),
        *("--max-examples", "20", "--seed", "1", "--phases", "examples,coverage,fuzzing"),
        cwd=tmp_path,
        stdout=asyncio.subprocess.PIPE,
    )
    report, _ = await process.communicate()

    assert process.returncode == 0, report.decode()
    # The generated requests were not all refused.
    for action in ("exported", "resent", "marked as spam", "reported", "previewed"):
        assert action in (await front.site.cli("audit", "--action", action, "--limit", "1")).out
