"""Arguments, results and steps keep their types. These tests need no server."""

import json
import math
import os
import re
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from decimal import Decimal
from http import HTTPStatus
from pathlib import Path
from typing import Annotated, Any, Generic, Literal
from urllib.parse import urlsplit
from uuid import UUID
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel, Field, RootModel, SecretStr

from forebay import Job, JobFailed, Reject, Worker, current_job
from forebay.testing import inline
from tests.worker.shapes import LINE, ORDER, Colour, DiscountedLine, Line, Order, Page, T


def echo_task(annotation):
    def echo(value: annotation) -> annotation:
        return value

    return Worker().task(echo)


def echoed(annotation, value):
    with inline():
        return echo_task(annotation).enqueue(value).result()


class Renamed(BaseModel):
    user_id: int = Field(serialization_alias="userId")


class Login(BaseModel):
    password: SecretStr


@pytest.mark.parametrize(
    ("annotation", "value"),
    [
        (Decimal, Decimal("1.10")),
        (datetime, ORDER.placed_at),
        (date | None, None),
        (timedelta, timedelta(days=2, microseconds=1)),
        (UUID, UUID(int=1)),
        (Colour, Colour.BLUE),
        (bytes, b"\xff\x00"),
        (int, 10**30),
        (float, math.inf),
        (float, math.nan),
        (Any, {"score": [math.nan], "text": "\0é"}),
        (tuple[int, str], (1, "a")),
        (frozenset[int], frozenset({1})),
        (dict[int, Decimal], {2: Decimal(1), 1: Decimal(2)}),
        (Line, LINE),
        (Page[Line], Page([LINE])),
        (Order, ORDER),
        (Order, ORDER.model_copy(update={"weight": math.nan})),
        (Renamed, Renamed(user_id=3)),
    ],
    ids=lambda each: ascii(each)[:24],
)
def test_an_argument_and_a_result_arrive_as_they_were_sent(annotation, value):
    def shown(each):
        return re.sub(r"tzinfo=.*?\)+", "", repr(each)), str(getattr(each, "placed_at", each))

    assert shown(echoed(annotation, value)) == shown(value)


def test_a_time_in_the_hour_that_clocks_repeat_keeps_its_offset():
    second_time = datetime(2026, 10, 25, 2, 30, fold=1, tzinfo=ZoneInfo("Europe/Berlin"))
    assert echoed(datetime, second_time).timestamp() == second_time.timestamp()


@pytest.mark.parametrize(
    ("annotation", "value", "complaint"),
    [
        (int, "7", "valid integer"),
        (datetime, "2027-01-31", "valid datetime"),
        (list[int], [1, None], r"valid integer \(at 1\)"),
        (Literal["a"], "b", "should be 'a'"),
        (Annotated[int, Field(gt=0)], 0, "greater than 0"),
        (Line, {"sku": LINE.sku, "price": LINE.price}, "instance of Line"),
        (Line, Line("no uuid", LINE.price), "cannot be written"),
        (Any, object(), "cannot be written"),
        (str, "\ud800", "cannot be written|unicode"),
        # These can be written, but the task would get something else.
        (Any, ORDER.placed_at, "would not arrive unchanged"),
        (Line, DiscountedLine(LINE.sku, LINE.price, discount=5), "would not arrive unchanged|instance of Line"),
        (Login, Login(password="hunter2"), "would not arrive unchanged"),
        (Job, Job(), "pydantic cannot store a Job"),
    ],
    ids=range(13),
)
def test_a_wrong_argument_fails_at_enqueue(annotation, value, complaint):
    with inline() as ran, pytest.raises(TypeError, match=rf"echo\(\): .*({complaint})"):
        echo_task(annotation).enqueue(value)
    assert ran.jobs == []


def test_every_kind_of_parameter():
    @Worker().task(partition_by="region")
    def send(first: int, /, region: str = "eu", *rest: Decimal, dry=object, **more: date) -> str:
        return repr((first, region, rest, dry, more))

    with inline() as ran:
        assert send.enqueue(1).result() == send(1)
        arguments, keywords = (1, "us", Decimal(2)), {"dry": True, "self": date(2027, 1, 1)}
        assert send.enqueue(*arguments, **keywords).result() == send(*arguments, **keywords)
        with pytest.raises(TypeError, match="missing a required argument: 'first'"):
            send.enqueue()
    # The partition's template needs its argument, even if the caller left it to the default.
    assert (ran.jobs[0].data, send.settings) == ({"first": 1, "region": "eu"}, {"partition_by": "{{ data['region'] }}"})


def test_data_from_elsewhere_is_converted_or_rejected():
    worker = Worker()

    @worker.task
    def bill(order: int, due: date) -> str:
        return repr((order, due))

    handler = worker.handlers["bill"].function
    assert handler(Job({"order": "7", "due": "2027-01-31"})) == bill(7, date(2027, 1, 31))
    for data, complaint in [
        ({"order": "seven", "due": "2027-01-31"}, "argument 'order'"),
        ({"order": 7}, "missing a required argument: 'due'"),
        ({"order": 7, "due": "2027-01-31", "dry_run": True}, "unexpected argument 'dry_run'"),
    ]:
        with pytest.raises(Reject, match=complaint):
            handler(Job(data))


def test_a_result_that_does_not_fit_is_left_out_and_the_job_is_not_repeated():
    @Worker().task
    def count() -> int:
        return "many"

    with inline(), pytest.raises(JobFailed, match="has finished, but its result is unavailable") as raised:
        count.enqueue().result()
    assert raised.value.status.state == "delivered"


def first_run_and_replay(function, *, as_task=True):
    """What a step gives in a run, and in a later run that has only the stored JSON."""
    worker, seen = Worker(), []

    def handler(*_):
        seen.append(current_job().step("one", function))

    worker.task(name="work")(handler) if as_task else worker.job("work")(handler)
    worker.handlers["work"].function(first := Job())
    worker.handlers["work"].function(Job(steps=json.loads(json.dumps(first.steps, allow_nan=False))))
    return seen


values = st.recursive(
    st.sampled_from([LINE, Colour.RED, None, True, {"$forebay": "builtins:float", "value": "nan"}])
    | st.integers()
    | st.floats()
    | st.text(st.characters(codec="utf-8"))
    | st.binary()
    | st.decimals().filter(lambda each: not each.is_snan())
    | st.dates()
    | st.uuids()
    | st.frozensets(st.integers(), max_size=1),
    lambda inner: st.lists(inner) | st.tuples(inner) | st.dictionaries(st.integers() | st.just("$forebay"), inner),
    max_leaves=6,
)


@given(values)
def test_a_step_without_an_annotation_keeps_its_types(value):
    assert list(map(repr, first_run_and_replay(lambda: value))) == [repr(value)] * 2


@pytest.mark.parametrize("as_task", [True, False])
def test_a_step_returns_a_dataclass_a_model_or_nan(as_task):
    @dataclass
    class Local:
        at: date

        def __post_init__(self):
            self.year = self.at.year

    class Box(BaseModel, Generic[T], extra="allow"):
        content: T

    class Dates(RootModel[list[date]]):
        pass

    sloppy, boxed = Line(None, price=3), Box[Line](content=LINE, label=Decimal(1))
    for value in (LINE, [ORDER], Local(date.min), Page([LINE]), sloppy, boxed, Dates([date.min])):
        assert first_run_and_replay(lambda value=value: value, as_task=as_task) == [value] * 2
    assert [each.year for each in first_run_and_replay(lambda: Local(date.min), as_task=as_task)] == [1, 1]
    assert all(map(math.isnan, first_run_and_replay(lambda: math.nan, as_task=as_task)))


def test_a_step_may_return_a_subclass_of_a_built_in_type():
    response, moment, text = (type("Own", (base,), {}) for base in (dict, datetime, str))
    for value in (response(price=LINE.price), moment(2027, 1, 31), text("safe")):
        assert first_run_and_replay(lambda value=value: value) == [value] * 2
    for value in (Counter("aab"), urlsplit("https://example.com"), HTTPStatus.OK, Path("a/b")):
        assert list(map(repr, first_run_and_replay(lambda value=value: value))) == [repr(value)] * 2


def test_a_replay_goes_on_past_a_result_that_was_not_kept_unless_it_uses_the_result():
    worker, calls = Worker(), []

    @worker.task
    def charge(uses_it: bool) -> str:
        response = current_job().step("charge", lambda: calls.append(1) or Login(password="hunter2"))
        return response.receipt if uses_it else "done"

    handler = worker.handlers["charge"].function
    with pytest.raises(Reject, match="has finished, but its result cannot be kept"):
        handler(first := Job({"uses_it": True}))
    with pytest.raises(Reject, match="result was not kept"):
        handler(Job({"uses_it": True}, steps=first.steps))
    assert (handler(Job({"uses_it": False}, steps=first.steps)), calls) == ("done", [1])


CHECKED = """
from datetime import datetime
from typing import assert_type

from forebay import Handle, Worker

worker = Worker()


@worker.task(rate="40/s", partition_by="tenant")
def sync(tenant: str, since: datetime) -> int:
    return 1


@worker.task
async def fetch(url: str) -> bytes:
    return b""


async def use(now: datetime) -> None:
    assert_type(sync("acme", now), int)
    assert_type(sync.using(lane="bulk").enqueue("acme", since=now).result(timeout=1), int)
    assert_type(sync.enqueue_many([sync.prepare("acme", now)]), list[Handle[int]])
    assert_type(await fetch("x"), bytes)
    assert_type(await (await fetch.aenqueue("x")).aresult(), bytes)
    sync.enqueue("acme", "yesterday")  # arg-type
    sync.using(key="a").enqueue("acme")  # call-arg
    sync.prepare(1, now)  # arg-type
    sync.using(lane="fast")  # arg-type
    await fetch.aenqueue(7)  # arg-type
    worker.task(rte="1/s")  # call-overload
"""


@pytest.mark.slow
def test_mypy_sees_the_signature(tmp_path):
    (tmp_path / "app.py").write_text(CHECKED)
    command = [sys.executable, "-m", "mypy", "--strict", "--follow-imports=silent", "--cache-dir", os.devnull, "app.py"]
    report = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout

    found = [(int(line), code) for line, code in re.findall(r"(?m)^app.py:(\d+): error: .*\[([\w-]+)\]$", report)]
    lines = enumerate(CHECKED.split("\n"), 1)
    assert found == [(number, line.partition("# ")[2]) for number, line in lines if "# " in line], report
