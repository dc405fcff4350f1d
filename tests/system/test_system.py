"""Features, operator actions and faults in combination. Each seed picks its own mix, and `checker.py` judges the run.

`SYSTEM_SEEDS=13-72` or `SYSTEM_SEEDS=7` selects other seeds, and `SYSTEM_RELEASE=1` runs them on the latest release.
A seed fixes what is done and when. It cannot fix how the processes interleave, so a failure may need several runs.
"""

import asyncio
import os
import time
from random import Random

import pytest

from tests.system import actions, traffic
from tests.system.checker import report
from tests.system.evidence import DRAIN_S
from tests.system.faults import FAULTS
from tests.system.features import Plan
from tests.system.tasks import run_and_cancel_tasks
from tests.system.world import World
from tests.upgrade.release import LATEST

TRAFFIC_S = 8


def seeds():
    if chosen := os.environ.get("SYSTEM_SEEDS"):
        first, _, last = chosen.partition("-")
        return range(int(first), int(last or first) + 1)
    return [1, 2, 3, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(4, 13))]


@pytest.mark.parametrize("seed", seeds())
async def test_every_promise_holds(seed, site, workers, stack, tmp_path_factory):
    if is_release := bool(os.environ.get("SYSTEM_RELEASE")):
        site.program = LATEST.extract(tmp_path_factory.mktemp("release"))
    chance = Random(seed)
    world = World(site, workers, stack, Plan(chance, released_only=is_release))
    instances = chance.choice([1, 1, 2])
    if seed % 4 == 0:
        site.variables["FOREBAY_PROCESSES"] = "2"
    steps = [*chance.sample(actions.ACTIONS, 5), *chance.choices(FAULTS, k=3), actions.add_missing_setting]
    if not is_release:
        steps += [actions.preview_and_report, *[run_and_cancel_tasks] * (seed % 2 == 0)]
    print(f"seed {seed}: {instances} instances; {world.plan.features}; {[each.__name__ for each in steps]}")
    site.expects_errors = True  # `logged_errors` decides
    await world.start(instances)

    async with asyncio.TaskGroup() as tasks:
        for way, leads in traffic.requests(world, chance):
            tasks.create_task(later(chance.uniform(0, TRAFFIC_S), traffic.submit, world, way, leads))
        for step in steps:
            tasks.create_task(later(chance.uniform(1, TRAFFIC_S - 1), step, world, Random(chance.random())))
    print(f"drained in {await drain(world):.1f} s")

    if broken := report(await world.gather_evidence()):
        pytest.fail(f"SYSTEM_SEEDS={seed}\n{broken}", pytrace=False)
    assert not logged_errors(site)


def logged_errors(site):
    return [line for each in site.instances for line in each.log().splitlines() if '"level": "error"' in line]


async def later(delay_s, function, *arguments):
    await asyncio.sleep(delay_s)
    await function(*arguments)


async def drain(world):
    """Wait until every delivery has ended. The operator does only what Forebay leaves to a person."""
    began = time.monotonic()
    while time.monotonic() < began + DRAIN_S:
        submissions = await world.listing()
        states = {delivery["state"] for each in submissions for delivery in each["deliveries"].values()}
        if "dead" in states:
            await actions.deal_with_the_dead(world)
        await actions.resend_for_missing_results(world, submissions)
        is_backfilling = await actions.finish_backfill(world, submissions)
        all_are_stored = sum(each["form"] == "contact" for each in submissions) >= len(world.evidence.leads)
        if all_are_stored and not is_backfilling and not states & {"pending", "sending", "dead"}:
            break
        await asyncio.sleep(0.7)
    return time.monotonic() - began
