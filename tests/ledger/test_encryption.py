"""Lead data stays in the ledger, encrypted."""

import asyncio
import base64
import json

from forebay.rehearsal.simulator import Reply, Reset
from tests.harness.site import SECRET_KEY, forebay, one_hook

NAME, EMAIL, KEY, REMOTE_ID = "Quetzalcoatlus", "pterodactyl@example.com", "idempotent-ichthyosaur", "remote-raptor-77"


def spellings(text):
    raw = text.encode()
    # Base64 looks different at each of three alignments; the ends depend on the neighbouring bytes.
    encoded = [
        encode(b"x" * pad + raw)[4:-4] for pad in range(3) for encode in (base64.b64encode, base64.urlsafe_b64encode)
    ]
    return [raw, raw.hex().encode(), raw.hex().upper().encode(), *encoded]


def leaks(haystack):
    needles = (NAME, EMAIL.partition("@")[0], KEY, REMOTE_ID)
    return [needle for needle in needles if any(each in haystack for each in spellings(needle))]


def test_the_search_finds_what_it_looks_for():
    for hidden in (NAME.encode().hex().encode(), base64.b64encode(f"a:{NAME}!".encode())):
        assert leaks(b"..." + hidden) == [NAME]


async def test_no_field_value_is_in_the_broker_the_logs_the_reports_or_a_dump(site, api):
    faults = iter([Reply(200, body=json.dumps({"id": REMOTE_ID}).encode()), Reply(400, body=NAME.encode()), Reset()])
    api.fault = lambda call: next(faults, Reply(503, {"Retry-After": "300"}, NAME.encode()))
    settings = 'path = "/{{ data.name }}?e={{ email }}"\nheaders = { X-Age = "{{ 1 / (data.n | int) }}" }'
    instance = await site.start(one_hook(api, destination=settings), server='log_level = "debug"')
    lead = {"name": NAME, "email": EMAIL}
    ids = []
    for n in (1, 2, 3, 0):
        ids.append(await site.post(lead | {"n": n}, headers={"Idempotency-Key": f"{KEY}{n}"}))
        await site.outcome(ids[-1])
    await site.post(lead | {"n": 4})
    await api.wait_until(lambda: len(api.calls) == 4 and not api.in_flight)
    await site.cli("pause", "acme")
    await site.post(lead)
    await site.batch([{"id": KEY, "data": lead}], headers={"Idempotency-Key": KEY})
    for nonsense in (f"POST /f/contact?{NAME} HTTP/9\r\n\r\n", f"POST /f/contact HTTP/1.1\r\n{NAME}\r\n\r\n"):
        reader, writer = await asyncio.open_connection(*instance.url.removeprefix("http://").split(":"))
        writer.write(nonsense.encode())
        assert b" 400 " in await reader.readline()
        writer.close()

    queues = {"hook.live": 1, "hook.bulk": 1, "hook.dead": 3, "delay.300s": 1}
    messages = [await site.management.wait_for_depth(queue, depth) for queue, depth in queues.items()]
    commands = [["status"], ["dead"], ["replay", "hook", "--dry-run"], *(["show", each] for each in ids)]
    reports = [(await site.cli(*command, "--json")).out for command in commands]
    await instance.stop()

    assert leaks(api.calls[0].body)
    assert ids[0].encode() in site.dump()
    for place in (json.dumps(messages).encode(), instance.log().encode(), "".join(reports).encode(), site.dump()):
        assert not leaks(place)


async def test_a_wrong_key_is_a_start_up_error_and_a_list_rotates_it(site, api):
    new_key = "another key of thirty-two characters or more"
    old = await site.start(one_hook(api))
    await site.cli("pause", "acme")
    submission = await site.post({"name": NAME})
    await old.stop()

    refused = await forebay("serve", "--config", site.prepare(secret_key=new_key).config)
    assert refused.code == 2
    assert "secret_key" in refused.err

    await (await site.start(secret_key=[new_key, SECRET_KEY])).stop()
    await site.start(secret_key=new_key)
    await site.cli("resume", "acme")
    await site.outcome(submission)
    assert api.calls[0].json()["data"] == {"name": NAME}


async def test_a_damaged_payload_dies_alone(site, api):
    await site.start(one_hook(api))
    await site.cli("pause", "acme")
    damaged, *_ = await site.post_many(5)
    await (await site.ledger()).shared.fetch("update submission set payload = 'junk' where id = $1", damaged)
    await site.cli("resume", "acme")

    assert await site.settled() == {"delivered": 4, "dead": 1}
    exported = await site.cli("export", "--format", "jsonl", code=1)
    assert len(exported.out.splitlines()) == 4
    assert damaged in exported.err
