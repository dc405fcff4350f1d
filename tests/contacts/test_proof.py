"""The proof of a consent outlives its submission, and goes with the person."""

import importlib

import pytest

from forebay.config.load import load
from forebay.config.operations import Retention
from forebay.ledger.submissions.retention import Purge
from tests.harness.site import SECRET_KEY, one_hook

ANA, PHONE = "ana@example.com", "+442079460958"
PAGE, WORDING = "https://example.com/canary-page", "Send me the canary letter"
NEW_KEY = "a new secret key that takes the old one's place"
PROOF = {"text": f"{WORDING} (v3)", "answer": "on", "page": PAGE, "ip": "127.0.0.1"}


async def proofs(site, who=ANA):
    return [each["proof"] for each in (await site.cli("export-person", who)).json()["consents"]]


@pytest.mark.slow
async def test_the_proof_survives_retention_and_a_key_rotation_until_the_person_is_erased(site, api):
    settings = f'consent_field = "news"\nconsent_text = "{WORDING} ({{{{ data.version }}}})"'
    first = await site.start(one_hook(api, form="record_visitor = true", destination=settings))
    people = [{"email": ANA}, {"phone": PHONE}, {"email": "bo@example.com"}, {"email": "cy@example.com", "news": "no"}]
    ids = [await site.post({"news": "on", "version": "v3"} | each, headers={"Referer": PAGE}) for each in people]
    assert await site.settled() == {"delivered": 3, "suppressed": 1}
    await site.cli("erase", "--id", ids[2])
    assert (await proofs(site, "bo@example.com"), await proofs(site, "cy@example.com")) == ([None], [])

    ledger = await site.ledger()
    assert sum([each async for each in Purge(ledger, Retention(ended="1ms")).steps()]) == 4
    await first.stop()
    await (await site.start(secret_key=[NEW_KEY, SECRET_KEY])).stop()
    await site.start(secret_key=NEW_KEY)
    assert "Retired 1 key" in (await site.cli("retire-keys")).out

    assert await proofs(site) == await proofs(site, PHONE) == [PROOF]
    assert "canary" not in (await site.cli("consent", ANA, "--json")).out
    shown = (await site.cli("consent", ANA, "--reveal")).out
    assert all(each in shown for each in (*PROOF.values(), "contact"))
    assert (await site.cli("audit", "--action", "revealed", "--json")).json()
    assert not any(each in site.dump() for each in (b"canary", b"canary".hex().encode()))

    await site.cli("erase", ANA)
    assert (await proofs(site), await proofs(site, PHONE)) == ([], [PROOF])


async def test_an_upgrade_keeps_the_proof_that_stored_submissions_still_hold(site, api):
    instance = await site.start(one_hook(api, form="record_visitor = true", destination='consent_field = "news"'))
    gone, _ = [await site.post({"email": ANA, "news": "on"}, headers={"Referer": PAGE}) for _ in range(2)]
    await site.settled()
    ledger = await site.ledger()

    async with ledger.shared.transaction() as connection:
        await connection.execute("update consent_log set proof = null")
        await connection.execute("delete from submission where id = $1", gone)
        migration = importlib.import_module("forebay.ledger.db.migrations.035_consent_proof")
        await migration.migrate(connection, ledger.keys, load(instance.config))

    assert await proofs(site) == [None, PROOF | {"text": None}]


@pytest.mark.slow
async def test_every_proof_of_a_large_history_survives_retention(site, api):
    await site.start(one_hook(api, destination='consent_field = "news"\nconsent_text = "Letter {{ data.n }}"'))
    await site.batch([{"data": {"email": f"lead{n}@example.com", "news": "on", "n": n}} for n in range(10_000)])
    assert await site.settled(timeout=120) == {"delivered": 10_000}
    ledger = await site.ledger()

    assert sum([each async for each in Purge(ledger, Retention(ended="1ms")).steps()]) == 10_000

    assert await ledger.shared.value("select count(proof) from consent_log") == 10_000
    for n in (0, 5_000, 9_999):
        assert [each["text"] for each in await proofs(site, f"lead{n}@example.com")] == [f"Letter {n}"]
