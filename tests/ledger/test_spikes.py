"""Long tasks give way to a spike of posts."""

import asyncio

from forebay.ledger.spikes import Spikes


async def test_a_task_pauses_only_during_a_spike():
    spikes = Spikes()
    spikes.note(["contact"] * 2)
    quiet = asyncio.create_task(spikes.give_way())
    await asyncio.sleep(0)
    assert quiet.done()

    spikes.note(["contact"] * 100)
    await spikes.give_way()
    assert not spikes.is_on()


async def test_a_task_still_advances_in_a_spike_that_never_ends(monkeypatch):
    spikes = Spikes()
    monkeypatch.setattr(spikes, "is_on", lambda: True)
    pause = asyncio.create_task(spikes.give_way())
    await asyncio.sleep(0)
    assert not pause.done()

    await asyncio.wait_for(pause, 30)
