"""The people in a release's submissions are identified and erased by today's rules."""

import asyncio

import pytest

from tests.connectors.http.people_api import PeopleApi
from tests.connectors.vendors import form
from tests.operations.test_privacy import readable
from tests.upgrade import release

ANA = "ana@example.com"


@pytest.mark.slow
async def test_erasure_finds_what_the_latest_release_filed_wrongly_or_not_at_all(site, stack, tmp_path):
    crm = await stack.enter_async_context(PeopleApi())
    tables = crm.tables(body='email = "{{ data.customer }}"').replace("term={{ email }}", "term={{ data.customer }}")
    (folder := tmp_path / "release").mkdir()
    program = release.LATEST.extract(folder)
    old = await release.start(site, program, form("person") + form(name="stored") + tables)
    await site.outcome(by_number := await site.post({"email": ANA, "customer": "c-1"}), "person")
    misfiled = await site.post({"emailTo": "sales@example.com", "txtEmail": ANA}, form="stored")
    listed = await site.post({"E-mail 1 - Value": f"a2@example.com ::: {ANA}"}, form="stored")
    edited = await site.post({"email": ANA}, form="stored")
    editing = await asyncio.create_subprocess_exec(program, "edit", edited, "email=bo@example.com", "-c", old.config)
    assert await editing.wait() == 0
    assert await old.stop() == 0

    await site.start()

    assert (await site.cli("erase", "sales@example.com", "--json")).json()["ids"] == []
    erased = (await site.cli("erase", ANA, "--json")).json()
    assert (erased["ids"], [each["id"] for each in erased["mentions"]]) == ([by_number, misfiled, listed], [edited])
    assert ANA not in await readable(site) + (await site.cli("export-person", "bo@example.com")).out
    assert not await (await site.ledger()).shared.fetch("select from contact")
