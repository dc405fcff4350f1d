"""What can go wrong during a run. To add a fault, write a function with `@fault` that returns when it is over."""

import asyncio

from forebay.rehearsal.simulator import ActThenDrop, Hang, Reply
from tests.system.actions import opt_out
from tests.system.features import QUOTAS

FAULTS = []


def fault(function):
    FAULTS.append(function)
    return function


async def _last_a_while(chance):
    await asyncio.sleep(chance.uniform(0.5, 3))


async def _cut_off(world, chance, proxy):
    world.cuts[proxy] += 1
    proxy.refusing = True
    proxy.cut()
    await _last_a_while(chance)
    world.cuts[proxy] -= 1
    proxy.refusing = world.cuts[proxy] > 0


async def _upset(world, chance, name, reply, share, integrations):
    """Strike a share of the calls to one receiver. A job's step is spared, so that a repeated step is never right."""

    def upset(call):
        return reply if call.segments[1:] != ["step"] and chance.random() < share else None

    integration = chance.choice(sorted({each.integration for each in world.plan.destinations.values()} & integrations))
    with world.recording(f"{name} at {integration}"):
        world.receivers[integration].upsets.append(upset)
        await _last_a_while(chance)
        world.receivers[integration].upsets.remove(upset)


@fault
async def cut_off_database(world, chance):
    """Someone opts out during each such outage."""

    async def outage():
        with world.recording("database down"):
            await _cut_off(world, chance, world.database)

    await asyncio.gather(outage(), opt_out(world, chance))


@fault
async def crash_database(world, chance):
    async with world.postgres:
        with world.recording("database down"):
            await asyncio.to_thread(world.site.postgres.stop, "immediate")
            await asyncio.to_thread(world.site.postgres.start)


@fault
async def cut_off_broker(world, chance):
    with world.recording("broker down"):
        await _cut_off(world, chance, world.broker)


@fault
async def kill_instance(world, chance):
    victim = chance.choice(world.site.instances)
    async with world.processes:
        with world.recording("kill"):
            victim.process.kill()
            await victim.start()


@fault
async def kill_while_the_database_is_down(world, chance):
    async def kill_soon():
        await asyncio.sleep(0.4)
        await kill_instance(world, chance)

    await asyncio.gather(cut_off_database(world, chance), kill_soon())


@fault
async def kill_worker(world, chance):
    if world.worker:
        with world.recording("kill worker", destination="job"):
            world.worker.kill()
            world.start_worker()


@fault
async def restart_instance(world, chance):
    victim = chance.choice(world.site.instances)
    async with world.processes:
        with world.recording("restart"):
            assert await victim.stop() == 0
            await victim.start()


@fault
async def answer_503(world, chance):
    await _upset(world, chance, "503", Reply(503), chance.choice([0.3, 1]), {*QUOTAS, "job"})


@fault
async def answer_429(world, chance):
    await _upset(world, chance, "429", Reply(429, {"Retry-After": "1"}), 0.2, {*QUOTAS, "job"})


@fault
async def time_out(world, chance):
    await _upset(world, chance, "timeouts", Hang(), 0.15, {*QUOTAS})


@fault
async def lose_replies(world, chance):
    await _upset(world, chance, "lost replies", ActThenDrop(), 0.2, {*QUOTAS})
