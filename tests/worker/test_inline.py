"""Tasks, middleware and logging, in `testing.inline`."""

import asyncio
import logging
import pickle
from contextlib import contextmanager
from datetime import datetime, timedelta

import pytest

import forebay
from forebay import Job, JobFailed, Worker, current_job
from forebay.client import Refused
from forebay.model.errors import ConfigError
from forebay.testing import inline

worker = Worker()


@worker.task
def double(n: int) -> int:
    current_job().progress(1, 2, "half")
    return current_job().step("double", lambda: 2 * n)


@worker.task
async def quadruple(n: int) -> int:
    once = await current_job().step("first", lambda: double(n))  # a `def` task, called within this job
    return await (await double.aenqueue(once)).aresult()


@worker.task
def fail(secret: str) -> None:
    current_job().submit("audit", {"n": 1})
    raise KeyError(secret)


def test_a_task_is_still_a_function():
    assert (double(2), double(3), double.__name__, pickle.loads(pickle.dumps(double))) == (4, 6, "double", double)
    with pytest.raises(RuntimeError, match="no job is running"):
        current_job()


def test_enqueue_runs_the_task_here():
    with forebay.testing.inline(worker) as ran:
        run = double.enqueue(2)
        assert quadruple.enqueue(3).result() == 12
        many = double.enqueue_many([(1,), {"n": 2}, double.using(key="k").prepare(3)])
        assert double.handle(run.id).result() == 4
    assert (run.result(), run.state(), run.progress(), run.cancel()) == (4, "delivered", (1, 2, "half"), False)
    assert [each.result() for each in many] == [2, 4, 6]
    assert [job.name for job in ran.jobs[:3]] == ["double", "quadruple", "double"]


async def test_either_kind_of_call_runs_either_kind_of_task_on_an_event_loop():
    with inline(worker):
        runs = [double.enqueue(2), quadruple.enqueue(1), await double.aenqueue(2), await quadruple.aenqueue(1)]
        assert [await each.aresult() for each in runs] == [4] * 4
        assert (await asyncio.to_thread(double.enqueue, 2)).result() == 4


def test_a_failure_shows_in_its_handle_or_else_at_the_end_of_the_block():
    with inline(worker) as ran, pytest.raises(JobFailed, match=r"fail is dead .*KeyError: 'ana'") as raised:
        fail.enqueue("ana").result()
    assert (raised.value.exception_class, ran.submitted) == ("builtins.KeyError", [("audit", {"n": 1})])
    assert "raise KeyError(secret)" in pickle.loads(pickle.dumps(raised.value)).traceback

    reached = []
    with pytest.raises(KeyError), inline(worker):
        reached.append(fail.enqueue("ana"))
    assert reached


def test_keys():
    with inline(worker) as ran:
        assert double.using(key="a").enqueue(1).id == double.using(key="a").enqueue(1).id
        with pytest.raises(Refused, match="already used"):
            double.using(key="a").enqueue(2)
        for _ in range(2):
            double.using(key="b", unique="pending").enqueue(1)
    assert len(ran.jobs) == 3


@pytest.mark.parametrize(
    ("mistake", "complaint"),
    [
        (lambda: Worker().task(rte="1/s")(len), 'unknown setting "rte"; did you mean "rate"'),
        (lambda: Worker().task(partition_by="tenant")(len), "has no parameter 'tenant'"),
        (lambda: Worker().task("name"), "give the name as a keyword"),
        (lambda: Worker().task(name="shop.send")(len), "cannot name a job"),
        (lambda: worker.task(name="double")(len), "already has a handler"),
        (lambda: Worker().task(name="gen")(lambda: (yield)), "cannot yield"),
        (lambda: double.using(run_at=datetime.fromisoformat("2027-01-01")), "time zone"),
        (lambda: double.using(lane="fast"), "lane must be"),
        (lambda: double.using(unique="pending").enqueue(1), "needs a key"),
        (lambda: double.using(key="a").enqueue_many([(1,), (2,)]), "one key would make these calls one job"),
        (lambda: double.enqueue_many([(1,), ("2",)]), "argument 'n'"),
        (lambda: double.enqueue_many([1, 2]), "each call must be a tuple"),
    ],
    ids=range(12),
)
def test_a_mistake_is_refused_before_anything_runs(mistake, complaint):
    with inline() as ran, pytest.raises((TypeError, ValueError), match=complaint):
        mistake()
    assert ran.jobs == []


def test_durations_may_be_seconds_or_timedeltas():
    task = Worker().task(timeout=timedelta(minutes=1), backoff=0.5, max_age="1d", max_attempts=3)(len)
    assert task.settings == {"timeout": "60.000s", "backoff": "0.500s", "max_age": "1d", "max_attempts": 3}


def test_another_workers_tasks_are_not_inline(monkeypatch):
    monkeypatch.delenv("FOREBAY_API_TOKEN", raising=False)
    with inline(Worker()), pytest.raises(ConfigError, match="set FOREBAY_API_TOKEN"):
        double.enqueue(1)


async def test_middleware_surrounds_every_job_in_order():
    own, events = Worker(), []

    @own.task
    def boom():
        raise ValueError

    @own.job("plain")
    async def plain(job):
        events.append("plain")

    @own.middleware
    def outer(job):
        events.append(f"enter {current_job().name}")
        try:
            yield
        except ValueError:
            events.append("saw the error")
            raise

    @own.middleware
    @contextmanager
    def inner(job):
        events.append("inner")
        yield

    with inline(own):
        assert boom.enqueue().state() == "dead"

    @own.middleware
    async def innermost(job):
        yield
        events.append("async")

    await own.handlers["plain"].function(Job())
    assert events == ["enter boom", "inner", "saw the error", "enter plain", "inner", "plain", "async"]


def test_a_failure_is_logged_with_exc_info_and_only_the_fallback_omits_its_message(caplog, capsys, monkeypatch):
    with inline(worker):
        run = fail.enqueue("ana@example.com")
        run.state()
        [record] = caplog.records
        assert (record.name, record.levelname, record.job, record.job_id) == ("forebay.worker", "ERROR", "fail", run.id)
        assert record.exc_info[1].args == ("ana@example.com",)
        assert capsys.readouterr().err == ""

        monkeypatch.setattr(logging.root, "handlers", [])
        fail.enqueue("ana@example.com").state()
    printed = capsys.readouterr().err
    assert "raise KeyError(secret)\nfail raised KeyError" in printed
    assert "ana@" not in printed
