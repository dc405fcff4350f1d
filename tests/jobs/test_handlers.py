"""What an application can do with no server, and how `[jobs.NAME]` is read."""

import subprocess
import sys
import tomllib
from decimal import Decimal
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from forebay import Job, Reject, Worker
from forebay.config.load import validate
from forebay.jobs.protocol import outcome_of
from forebay.model.errors import ConfigError
from forebay.model.outcomes import Done, Scope
from tests.harness.site import SECRET_KEY


def test_an_application_loads_nothing_of_the_daemon():
    code = "import sys; known = {*sys.modules}; import forebay; {}; print(*sys.modules.keys() - known)"
    bare, named = (
        subprocess.check_output([sys.executable, "-c", code.replace("{}", each)], text=True).split()
        for each in ("pass", "from forebay import Job, Reject, Retry, Worker")
    )
    assert [name for name in bare if name.startswith("forebay")] == ["forebay"]
    foreign = [name for name in named if name.partition(".")[0] not in {*sys.stdlib_module_names, "forebay"}]
    assert foreign == []
    assert all(name.startswith("forebay.worker") for name in named if name.startswith("forebay."))
    assert "asyncio" not in named


async def test_a_def_handler_runs_with_no_server_even_in_an_async_test():
    calls = []

    @Worker().job("clean")
    def clean(job: Job):
        price = job.step("delete", lambda: calls.append(job.data["id"]) or Decimal("1.10"))
        job.permit()
        job.submit("goodbye", {"price": price})
        return job.attempt

    first, again = Job({"id": 7}), Job({"id": 7}, attempt=2, steps={"delete": "2"})

    assert (clean(first), clean(again), calls) == (1, 2, [7])
    assert (first.steps, first.submitted) == ({"delete": "1.10"}, [("goodbye", {"price": "1.10"})])
    assert again.submitted == [("goodbye", {"price": "2"})]


@pytest.mark.filterwarnings("ignore:coroutine .* was never awaited")
async def test_an_async_handler_must_await():
    @Worker().job("clean")
    async def clean(job: Job):
        submitting = job.submit("goodbye", {"n": await job.step("count", lambda: 3)})
        if job.data:
            await submitting

    await clean(job := Job({"awaits": True}))
    assert job.submitted == [("goodbye", {"n": 3})]
    with pytest.raises(TypeError, match="must be awaited"):
        await clean(Job())


def test_a_step_is_never_skipped_by_mistake():
    job = Job()
    with pytest.raises(ZeroDivisionError):
        job.step("one", lambda: 1 / 0)
    assert job.step("one", lambda: (1, 2)) == [1, 2]
    with pytest.raises(Reject, match="two steps are named"):
        job.step("one", lambda: 2)


@pytest.mark.parametrize("result", [object(), "\ud800", "x" * (2 << 20)], ids=range(3))
def test_a_step_whose_result_cannot_be_kept_still_counts_as_finished(result):
    job = Job()
    with pytest.raises(Reject, match="has finished, but"):
        job.step("one", lambda: result)
    assert job.steps == {"one": None}


json_values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters()),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=5,
)


@given(
    st.sampled_from(["done", "failed", "rejected", "throttled", "unclear", "other", None, []]),
    st.dictionaries(st.sampled_from(["result", "left_out", "error", "after", "traceback"]), json_values),
)
def test_any_report_is_an_outcome_that_blames_only_its_job(kind, details):
    outcome = outcome_of({"outcome": kind} | details)
    assert isinstance(outcome, Done) == (kind == "done")
    assert "@" not in outcome.cause
    if not isinstance(outcome, Done):
        assert outcome.scope in (None, Scope.DELIVERY)
        assert outcome.wait_s is None or 0 <= outcome.wait_s <= 365 * 86400


def config(text):
    base = f'database.url = "postgresql://db"\nbroker.url = "amqp://mq"\nsecurity.secret_key = "{SECRET_KEY}"\n'
    return validate(tomllib.loads(base + text), Path("config.toml"))


def test_a_job_is_a_destination_an_integration_and_a_private_form():
    loaded = config('[jobs.clean]\nrate = "40/s"\nmax_attempts = 3')
    job, quota, form = loaded.destinations["clean"], loaded.integrations["clean"], loaded.forms["clean"]
    assert (job.max_attempts, job.timeout, str(quota.rate[0])) == (3, 900, "40/s")
    assert (form.public, form.destinations) == (False, ("clean",))
    assert config("[jobs.clean]\n[forms.clean]\nrequired = 'id'").forms["clean"].required == ("id",)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ('[jobs.clean]\nrate = "fast"', "jobs.clean.rate: expected a whole number"),
        ("[jobs.clean]\nmax_atempts = 3", 'jobs.clean: unknown key "max_atempts"; did you mean "max_attempts"'),
        ('[jobs.clean]\nrte = "1/s"', 'jobs.clean: unknown key "rte"; did you mean "rate"'),
        ('[jobs.clean]\nintegration = "acme"', 'jobs.clean.integration: "acme" is unknown'),
        ('[jobs.a]\n[jobs.b]\nintegration = "a"\nrate = "1/s"', "jobs.b.rate: it shares an integration's quota"),
        ('[jobs.a]\n[integrations.a]\ntype = "slack"', "has the same name"),
        ('[jobs]\nrate = "1/s"', "each needs a table with its name"),
        ("[job.clean]", 'did you mean "jobs"'),
    ],
)
def test_a_mistake_is_named_as_it_was_written(text, complaint):
    with pytest.raises(ConfigError) as raised:
        config(text)
    assert complaint in str(raised.value)
