import asyncio
import inspect
import re
import subprocess
import sys
from datetime import UTC, date, datetime, time
from decimal import Decimal
from pathlib import Path
from uuid import uuid4

import pytest

from forebay.client import AsyncClient, Client, Item, Refused, Unreachable
from forebay.rehearsal.simulator import Reply, Reset, json_reply
from forebay.worker.values import as_json
from tests.harness.front import form
from tests.harness.receiver import script
from tests.harness.site import API_TOKEN

pytestmark = pytest.mark.asyncio(loop_scope="module")

TABLES = form("contact") + form("private", 'required = ["email"]', public=False) + "[limits]\nbatch_items = 3"


class InThread:
    """The blocking client, awaited, so that each test runs on both."""

    def __init__(self, *arguments, **options):
        self._client = Client(*arguments, **options)

    def __getattr__(self, name):
        return lambda *arguments, **options: asyncio.to_thread(getattr(self._client, name), *arguments, **options)


@pytest.fixture(params=[InThread, AsyncClient], ids=["blocking", "async"])
def connect(request):
    return request.param


async def test_batches_are_split_to_fit_even_a_lower_limit_and_results_keep_their_order(front, connect):
    client = connect(front.instance.url, API_TOKEN, batch_items=8)
    items = [Item({"split": n} if n != 5 else {}, id=f"{connect.__name__} {n}") for n in range(11)]
    results = await client.send("contact", items)

    assert [each.status for each in results] == ["received"] * 5 + ["rejected"] + ["received"] * 5
    assert [(await front.data(each.id))["split"] for each in results if each.id] == [0, 1, 2, 3, 4, 6, 7, 8, 9, 10]
    assert (await client.submission(results[0].id))["form"] == "contact"
    assert (await client.batch(results[0].batch_id))["form"] == "contact"


async def test_a_submission_with_a_key_is_taken_once_with_or_without_a_token(front, connect):
    first, again = [
        await connect(front.instance.url, token).submit("contact", {"a": 1}, key=connect.__name__)
        for token in ("", API_TOKEN)
    ]
    assert (first.status, again.status, again.id) == ("received", "duplicate", first.id)


async def test_a_private_form_takes_a_live_submission_only_with_the_token(front, connect):
    client, data = connect(front.instance.url, API_TOKEN), {"email": "ada@example.com"}
    result = await client.submit("private", data)

    assert await front.data(result.id) == data
    lane = "select lane::text from delivery where submission_id = $1"
    assert await (await front.site.ledger()).shared.value(lane, result.id) == "live"
    for token, fields, status in [("", data, 404), ("wrong", data, 401), (API_TOKEN, {"a": 1}, 422)]:
        with pytest.raises(Refused) as refusal:
            await connect(front.instance.url, token).submit("private", fields)
        assert refusal.value.status == status


async def test_decimals_dates_and_uuids_arrive_as_the_text_that_a_job_would_make(front, connect):
    client, uuid = connect(front.instance.url, API_TOKEN), uuid4()
    moments = [date(2027, 1, 31), time(9, 30), datetime(2027, 1, 31, 9, 30, 0, 500, UTC)]
    data = {"price": Decimal("19.90"), "moments": moments, "order": uuid}
    texts = ["2027-01-31", "09:30:00", "2027-01-31T09:30:00.000500+00:00"]

    for result in [await client.submit("contact", data), *await client.send("contact", [Item(data, id=uuid)])]:
        assert await front.data(result.id) == {"price": "19.90", "moments": texts, "order": str(uuid)} == as_json(data)
    with pytest.raises(TypeError, match="object"):
        await client.submit("contact", {"a": object()})


async def test_a_retry_keeps_its_key_and_honours_retry_after(front, connect):
    receipt = {"batch_id": "b", "items": [{"id": "s", "status": "received", "error": None}]}
    front.other.fault = script(Reply(503, {"Retry-After": "1"}), Reset(), json_reply(202, receipt))
    [result] = await connect(front.other.url).send("contact", [Item({"a": 1})])

    first, second, third = front.other.calls[-3:]
    assert result.id == "s"
    assert second.at - first.at >= 1
    assert len({(call.headers["Idempotency-Key"], call.body) for call in (first, second, third)}) == 1


async def test_retries_are_bounded_and_a_refusal_gets_none(front, connect):
    front.other.fault, before = lambda _: Reply(502), len(front.other.calls)
    with pytest.raises(Unreachable, match="502"):
        await connect(front.other.url, tries=2).submit("contact", {"a": 1})
    assert len(front.other.calls) == before + 2

    with pytest.raises(Refused, match="api_tokens") as refusal:
        await connect(front.instance.url, "wrong").send("contact", [Item({"a": 1})])
    assert refusal.value.status == 401


async def test_waiting_follows_every_batch_to_its_end_and_counts_the_dead(front, connect):
    front.api.fault = lambda call: Reply(400) if b"unwanted" in call.body else None
    client, seen = connect(front.instance.url, API_TOKEN, batch_items=2), []
    items = [Item({"n": 1}), Item({"n": "unwanted"}), Item({}), Item({"n": 2}), Item({"n": 3}, delay="2s")]
    results = await client.send("contact", items)

    with pytest.raises(TimeoutError, match="1 of 1 deliveries"):
        await client.wait(results[-1].batch_id, timeout_s=0.1)
    progress = await client.wait(results, on_progress=seen.append)

    assert progress.destinations == {"hook": {"delivered": 3, "dead": 1}}
    assert seen[0].ended < seen[-1].ended == 4
    assert {each.total for each in seen} == {4}
    assert len(front.calls_with(results[-1].id)) == 1


async def test_waiting_for_nothing_returns_and_for_a_lone_submission_is_an_error(front, connect):
    client = connect(front.instance.url, API_TOKEN)
    assert (await client.wait(await client.send("contact", []))).total == 0
    with pytest.raises(ValueError, match="in no batch"):
        await client.wait(await client.submit("contact", {"a": 1}))


async def test_the_async_client_takes_an_async_iterator_and_many_calls_at_once(front):
    async def items():
        for n in range(5):
            yield Item({"gathered": n})

    client = AsyncClient(front.instance.url, API_TOKEN, batch_items=2)
    await client.send("contact", items())
    await asyncio.gather(*(client.submit("contact", {"gathered": n}) for n in range(250)))
    assert await front.arrivals("gathered") == 255


async def test_both_clients_have_the_same_methods():
    def methods(kind):
        return {name: list(inspect.signature(each).parameters) for name, each in vars(kind).items() if name[0] != "_"}

    assert methods(Client) == methods(AsyncClient)


async def test_the_manuals_examples(front, capsys):
    page = (Path(__file__).parents[2] / "docs/guides/client.md").read_text()
    rows = [{"id": f"manual {n}"} for n in range(4)]
    names = {"url": front.instance.url, "token": API_TOKEN, "rows": rows}
    for code in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        await asyncio.to_thread(exec, code, names)

    assert "4 of 4\n0 dead\n" in capsys.readouterr().out
    assert (await names["sign_up"](rows)).states == {"delivered": 4}


def loaded_by(statement):
    """Every module that it loads, but for the standard library's."""
    code = f"import sys; before = set(sys.modules); {statement}; print(*set(sys.modules) - before)"
    names = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    return {name for name in names if name.partition(".")[0] not in sys.stdlib_module_names and name[0] != "_"}


async def test_importing_loads_nothing_of_the_daemon():
    def packages(statement):
        return {re.match(r"(forebay\.(model\.)?)?\w+", name)[0] for name in loaded_by(statement)}

    own = {"forebay", "forebay.client", "forebay.model", "forebay.model.errors", "forebay.model.exact_json"}
    assert packages("import forebay") == {"forebay"}
    assert packages("from forebay.client import Client") == own | {"orjson"}
    assert packages("from forebay.client import AsyncClient") == own | {"orjson", "h11"}
