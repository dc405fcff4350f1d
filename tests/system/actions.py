"""What an operator does during a run. To add an action, write a function with `@action` that records what it did."""

import asyncio
import json
import time
from collections import defaultdict
from datetime import UTC, datetime
from math import inf

from tests.system.evidence import CALL_TIMEOUT_S
from tests.system.features import QUOTAS
from tests.system.traffic import PEOPLE, accepted
from tests.system.world import first_name, until_it_succeeds

ACTIONS = []


def action(function):
    ACTIONS.append(function)
    return function


def _some_leads(world, chance, count):
    known = [each for each in world.evidence.leads.values() if each.id]
    return chance.sample(known, min(count, len(known)))


@action
async def reload(world, chance):
    async with world.processes:
        with world.recording("reload"):
            await world.reload()


@action
async def rename(world, chance):
    async with world.processes:
        names = chance.sample(["contact", *QUOTAS, *world.plan.destinations], 3)
        with world.recording(f"rename {', '.join(names)}"):
            world.plan.renamed.update(names)
            await world.reload()


@action
async def add_order_by(world, chance):
    async with world.processes:
        unordered = [each for each in world.plan.destinations.values() if each.ordered_since == inf]
        if suitable := [each for each in unordered if each.kind != "follow-up" and each.added_at == -inf]:
            destination = chance.choice(suitable)
            with world.recording("add order_by", destination=destination.name):
                destination.ordered_since = time.monotonic()
                await world.reload()
                destination.ordered_since = time.monotonic()


@action
async def add_follower_and_backfill(world, chance):
    async with world.processes:
        with world.recording("add", destination="late"):
            world.plan.add("late", after="plain", integration=chance.choice(list(QUOTAS)), added_at=inf)
            await world.reload()
            world.plan.destinations["late"].added_at = time.monotonic()
    with world.recording("backfill", destination="late"):
        await world.admin(f"/destinations/{world.plan.name('late')}/backfill", {})


@action
async def edit(world, chance):
    for lead in _some_leads(world, chance, 4):
        with world.recording("edit", leads=(lead.n,), version=1) as act:
            act.is_confirmed = bool(await world.admin(f"/submissions/{lead.id}/edit", {"set": {"version": 1}}))


@action
async def resend(world, chance):
    name = chance.choice([each.name for each in world.plan.destinations.values() if each.kind != "follow-up"])
    if leads := _some_leads(world, chance, 6):
        await _resend(world, name, {each.id: each.n for each in leads})


@action
async def resend_in_bulk(world, chance):
    """Resend a few, ask again as if after a lost reply, and then continue or cancel. Each lead may go once more."""
    name = chance.choice([each.name for each in world.plan.destinations.values() if each.kind != "follow-up"])
    await asyncio.sleep(2)  # so that some have been delivered
    request = {"delivered_before": datetime.now(UTC).isoformat(), "first": 2, "timeout_s": 0.5}
    with world.recording("resend", destination=name, leads=tuple(world.evidence.leads), is_confirmed=False):
        for limit in (3, 8):
            await world.admin(f"/destinations/{world.plan.name(name)}/resend", request | {"limit": limit})
            await asyncio.sleep(chance.uniform(0, 1.5))
        verb, body = chance.choice([("continue", {"first": 0}), ("cancel", {})])

        async def nothing_is_left():
            listed = json.loads(await world.insist("/bulk-operations"))["operations"]
            waiting = [each for each in listed if each["left"] and each["state"] in ("running", "held", "stopped")]
            for each in waiting:
                await world.admin(f"/bulk-operations/{each['id']}/{verb}", body)
            return not waiting

        await until_it_succeeds(nothing_is_left)


async def _resend(world, name, numbers):
    with world.recording("resend", destination=name, leads=tuple(numbers.values())) as act:
        reply = await world.admin(f"/destinations/{world.plan.name(name)}/resend", {"ids": [*numbers], "first": 0})
        act.is_confirmed = bool(reply)


@action
async def opt_out(world, chance):
    with world.recording("opt out", email=chance.choice(PEOPLE)) as act:
        await accepted(world, "/v1/opt-outs", {"email": act.email}, can_be_spooled=not world.is_release)


@action
async def mark_spam_and_release(world, chance):
    if world.is_release or not (numbers := {each.id: each.n for each in _some_leads(world, chance, 20)}):
        return
    with world.recording("spam") as act:
        marked = json.loads(await world.insist("/quarantine/spam", {"ids": [*numbers]}))["ids"]
        act.leads = tuple(numbers[each] for each in marked if each in numbers)
    # An id may lead to a submission that was stored under another id, so any of the leads may have been marked.
    world.note("offered as spam", leads=tuple(numbers.values()))
    await asyncio.sleep(chance.choice([0, 2 * CALL_TIMEOUT_S]))
    with world.recording("release", leads=act.leads):
        await world.insist("/quarantine/release", {"reason": "spam"})


@action
async def erase(world, chance):
    with world.recording("erase", email=chance.choice(PEOPLE)) as act:
        act.is_confirmed = not json.loads(await world.insist("/people/erase", {"who": act.email}))["waiting_for"]


@action
async def deal_with_the_dead(world, chance=None):
    """Replay what was rejected, and resolve what is unclear by looking at the receiver."""
    async with world.operator:
        if not (dead := json.loads(await world.insist("/dead"))["deliveries"]):
            return
        numbers, rejected = await world.numbers(), defaultdict(dict)
        for each in dead:
            if (n := numbers.get(each["submission_id"])) is None:
                continue  # it has just been erased
            name, reason = first_name(each["destination"]), each["reason"]
            world.note(f"found {reason if reason in ('rejected', 'unclear') else 'dead'}", destination=name, leads=(n,))
            if reason == "unclear":
                await _resolve(world, name, n, each["key"])
            else:
                rejected[name][each["key"]] = n
        for name, keys in rejected.items():
            world.rejected.difference_update((name, n) for n in keys.values())
            with world.recording("replay", destination=name, leads=tuple(keys.values())) as act:
                reply = await world.admin(f"/destinations/{world.plan.name(name)}/replay", {"ids": [*keys], "first": 0})
                act.is_confirmed = bool(reply) and reply["replayed"] == len(keys)


async def _resolve(world, name, n, key):
    receiver = world.receivers[world.plan.destinations[name].integration]
    # A job that stopped half way cannot safely run again, since its step may not have been stored.
    decision = "delivered" if receiver.has_written(key) else "cancelled" if receiver.has_run_step(key) else "resend"
    with world.recording(f"resolve as {decision}", destination=name, leads=(n,)) as act:
        act.is_confirmed = bool(await world.admin("/deliveries/resolve", {"ids": [key], "decision": decision}))


async def add_missing_setting(world, chance):
    async with world.processes:
        for each in list(world.plan.destinations.values()):
            if each.ambiguous_until == inf:
                with world.recording("add the setting", destination=each.name):
                    each.ambiguous_until = time.monotonic()
                    await world.reload()


async def preview_and_report(world, chance):
    """Neither may disturb delivery, and a preview must agree with what the receiver gets."""
    name = chance.choice([each.name for each in world.plan.destinations.values() if each.kind in ("plain", "record")])
    for _ in range(3):
        shown = await world.admin(f"/destinations/{world.plan.name(name)}/preview", {"reveal": True})
        sent = [each for each in shown["submissions"] if each["request"] and not each["awaits"]] if shown else []
        world.evidence.previews += [(name, json.loads(each["request"]["body"])) for each in sent]
        await world.admin("/report", {"by": ["tenant"]})
        await asyncio.sleep(chance.uniform(0, 1.5))


async def finish_backfill(world, submissions):
    """A lead from before the destination was added may have been in the spool during the first backfill."""
    late = world.plan.destinations.get("late")
    lacking = [each["id"] for each in submissions if each["form"] == "contact" and "late" not in each["deliveries"]]
    if not (late and lacking):
        return False
    numbers, leads = await world.numbers(), world.evidence.leads
    if ids := [each for each in lacking if each in numbers and leads[numbers[each]].sent_at < late.added_at]:
        await world.admin(f"/destinations/{world.plan.name('late')}/backfill", {"ids": ids})
    return bool(ids)


async def resend_for_missing_results(world, submissions):
    """Resend each predecessor whose reply was not kept, if a delivery says that it needs that reply."""
    wanted = defaultdict(set)
    for submission in submissions:
        states = {name: each["state"] for name, each in submission["deliveries"].items()}
        for name, destination in world.plan.destinations.items():
            earlier = destination.after
            if (states.get(name), states.get(earlier)) == ("pending", "delivered") and _may_lack_reply(world, name):
                shown = (await world.show(submission["id"]))["deliveries"]
                # Forebay cannot know what a job reads, so a job gets no reply and fails when it looks for one.
                job_failed = "KeyError" in str(shown[name]["history"]) and _was_resolved(shown[earlier])
                if job_failed or f"resend {earlier}" in (shown[name]["waiting_for"] or ""):
                    wanted[earlier].add(submission["id"])
    numbers = await world.numbers() if wanted else {}
    for name, ids in wanted.items():
        await _resend(world, name, {each: numbers.get(each) for each in ids})


def _was_resolved(delivery):
    return delivery["history"][-1]["outcome"] == "resolved"


def _may_lack_reply(world, name):
    earlier = world.plan.destinations[name].after
    by_hand = any((act.name, act.destination) == ("resolve as delivered", earlier) for act in world.evidence.acts)
    return by_hand or name == "late"
