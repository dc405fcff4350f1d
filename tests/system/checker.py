"""Checks Forebay's promises against the evidence of a run. It imports nothing of Forebay's.

To check another promise, add a method with `@promise` that yields a `Violation` for each breach.
"""

from collections import Counter, defaultdict
from itertools import combinations, pairwise, permutations, product
from math import inf
from typing import NamedTuple

from tests.system.evidence import CALL_TIMEOUT_S, DRAIN_S, result_of

RECONNECT_S = 10  # an instance may need this long to notice that a server is back
REVIVALS = ("replay", "resolve as resend")
PROMISES = []


class Violation(NamedTuple):
    text: str
    destination: str | None = None
    leads: tuple[int, ...] = ()


def promise(method):
    PROMISES.append(method)
    return method


def precedes(a, b):
    """Whether Forebay certainly received `a` before `b`. Requests that overlap may be received in either order."""
    if a.request is not None and a.request == b.request:
        return a.n < b.n
    if a.via == "outbox" and b.via != "outbox":  # a row is received when Forebay reads it, at a time we cannot see
        return False
    return a.accepted_at < b.sent_at


def over_the_limit(calls, limit):
    """The first time by which more than `limit` calls had certainly come within one second."""
    for start, _ in sorted(calls):
        within = [at for earliest, at in calls if start <= earliest and at < start + 1]
        if len(within) > limit:
            return max(within)
    return None


class Checker:
    def __init__(self, evidence):
        self.evidence, self.leads, self.destinations = evidence, evidence.leads, evidence.destinations
        self.tries, self.writes = defaultdict(list), defaultdict(list)  # by destination and lead
        for each in evidence.arrivals:
            self.tries[each.destination, each.n].append(each)
            if each.acted and each.verb != "step":
                self.writes[each.destination, each.n].append(each)
        self.sharing = Counter((each.destination, each.call) for each in evidence.arrivals)
        self.stored = defaultdict(list)
        for each in evidence.submissions:
            self.stored[each["form"], each["n"]].append(each)

    def violations(self):
        """A list of violations for each promise that was broken, by the promise's name."""
        return {each.__name__: found for each in PROMISES if (found := list(each(self)))}

    def acts(self, *names, destination=None, n=None, email=None):
        return [
            each
            for each in self.evidence.acts
            if each.name in names
            and destination in (None, each.destination)
            and email in (None, each.email)
            and (n is None or n in each.leads)
        ]

    def all_writes(self):
        for (name, n), writes in list(self.writes.items()):
            for each in writes:
                yield self.destinations[name], self.leads[n], each

    @promise
    def intake_continues(self):
        """A post or an opt-out may get 503 only if PostgreSQL and RabbitMQ are both unavailable."""
        for refusal in self.acts("refused"):
            if not all(
                any(each.began < refusal.ended and refusal.began < each.ended + RECONNECT_S for each in self.acts(name))
                for name in ("database down", "broker down")
            ):
                yield Violation("a request got 503 although one server was available", None, refusal.leads)

    @promise
    def accepted_leads_are_stored_once(self):
        for lead in self.leads.values():
            copies = len(self.stored["contact", lead.n])
            may_be_erased = any(lead.sent_at < each.ended for each in self.acts("erase", email=lead.email))
            if copies > 1 or not (copies or may_be_erased):
                yield Violation(f"it is stored {copies} times", None, (lead.n,))

    @promise
    def everything_drains(self):
        for submission in self.evidence.submissions:
            for name, delivery in submission["deliveries"].items():
                if delivery["state"] in ("pending", "sending", "dead"):
                    text = f"it is still {delivery['state']} {DRAIN_S} s after the last fault"
                    yield Violation(text, name, (submission["n"],))

    @promise
    def nothing_is_lost(self):
        for lead in self.leads.values():
            for submission in self.stored["contact", lead.n]:
                for destination in self.destinations.values():
                    if destination.kind != "follow-up":
                        yield from self._account_for(destination, lead, submission["deliveries"])
                    elif self.writes["job", lead.n] and not self.stored["receipt", lead.n]:
                        yield Violation("the job's follow-up is not stored", "job", (lead.n,))
            for submission in self.stored["receipt", lead.n]:
                yield from self._account_for(self.destinations["receipt"], lead, submission["deliveries"])

    def _account_for(self, destination, lead, deliveries):
        name = destination.name
        if not (delivery := deliveries.get(name)):
            yield Violation("it has no delivery", name, (lead.n,))
            return
        match delivery["state"], delivery["reason"]:
            case "delivered", _ if "record" in delivery["kept"]:
                is_right = any(
                    self.tries[name, other.n] and not precedes(other, lead)
                    for other in self.leads.values()
                    if other.email == lead.email and other is not lead
                )
            case "delivered", _:
                is_right = any(each.key == delivery["key"] for each in self.writes[name, lead.n])
            case "suppressed", "no_consent":
                is_right = destination.needs_consent and not lead.consents
            case "suppressed", "opted_out":
                is_right = destination.needs_consent and self.acts("opt out", email=lead.email)
            case "suppressed", "after":
                is_right = deliveries.get(destination.after, {}).get("state") in ("suppressed", "cancelled")
            case "cancelled", _:
                is_right = self.acts("resolve as cancelled", destination=name, n=lead.n)
            case state, _:
                is_right = state != "suppressed"  # `everything_drains` reports the other states
        if not is_right:
            yield Violation(f"it is {delivery['state']}, which nothing justifies", name, (lead.n,))

    @promise
    def only_unclear_or_rejected_deliveries_die(self):
        for act in self.acts("found dead"):
            yield Violation("it died, but was neither rejected nor unclear", act.destination, act.leads)
        for act in self.acts("found rejected"):
            if not self._rejections(act.destination, act.leads[0]):
                yield Violation("it died as rejected, but the receiver rejected nothing", act.destination, act.leads)
        for act in self.acts("found unclear"):
            destination, lead = self.destinations[act.destination], self.leads[act.leads[0]]
            if destination.can_verify or not self._may_be_unclear(destination, lead, act.ended):
                yield Violation("it was held as unclear without cause", act.destination, act.leads)

    def _rejections(self, name, n):
        """A 422 to a call that several deliveries shared rejects none of them."""
        return [each for each in self.tries[name, n] if each.status == 422 and self.sharing[name, each.call] == 1]

    def _may_be_unclear(self, destination, lead, by):
        kills = self.acts("kill") + self.acts("kill worker", destination=destination.name)
        if any(lead.sent_at < each.ended and each.began < by for each in kills):
            return True
        return any(
            each.at < by and (each.status is None or each.ended - each.earliest > CALL_TIMEOUT_S)
            for each in self.tries[destination.name, lead.n]
        )

    @promise
    def nothing_happens_twice(self):
        for (name, n), tries in list(self.tries.items()):
            destination, acted = self.destinations[name], [each for each in tries if each.acted]
            resends = len(self.acts("resend", destination="job" if destination.kind == "follow-up" else name, n=n))
            if len({each.key for each in acted}) > 1 + resends:
                yield Violation(f"it arrived under too many keys for {resends} resends", name, (n,))
            for first, second in combinations(acted, 2):
                if first.key != second.key or (first.verb == "step") != (second.verb == "step"):
                    continue
                # An unclear PUT is repeated, since a repeat leaves the same record.
                if not (first.verb == "update" and self._may_be_unclear(destination, self.leads[n], second.at)):
                    yield Violation(f"its {second.verb} happened twice", name, (n,))
        created = Counter((to.name, lead.email) for to, lead, each in self.all_writes() if each.verb == "create")
        for (name, email), count in created.items():
            if count > 1:
                yield Violation(f"{email} has {count} records", name)

    @promise
    def order_holds(self):
        for destination in self.destinations.values():
            name = destination.name
            arrived = [lead for lead in self.leads.values() if self.writes[name, lead.n]]
            for a, b in permutations(arrived, 2):
                overtook = a.email == b.email and self.writes[name, b.n][0].at < self.writes[name, a.n][0].at
                if overtook and precedes(a, b) and self._had_to_wait(destination, a, b):
                    yield Violation(f"lead {b.n} overtook lead {a.n}", name, (a.n, b.n))

    def _had_to_wait(self, destination, a, b):
        """Whether the earlier lead `a` was in line when `b` joined it. A dead or scheduled delivery is not in line."""
        (a_died, a_revival), (_, b_revival) = self._death(destination, a), self._death(destination, b)
        b_joined = b_revival.began if b_revival and b_revival.is_confirmed else b.sent_at
        if a.delay_s or b_joined < destination.ordered_since:
            return False
        if self.acts("offered as spam", n=a.n):  # it left the line while it was in quarantine
            return False
        if not a_died:
            return True
        if not (a_revival and a_revival.is_confirmed):
            return False
        # If another of the person's deliveries had the turn after the revival, then `b` was still waiting.
        others = [each for each in self._tries_for(destination, a.email) if each.n != b.n]
        arrived = self.writes[destination.name, b.n][0].at
        b_waited = any(a_revival.ended < each.earliest and each.at < arrived for each in others)
        return a_revival is b_revival or a_revival.ended < b_joined or b_waited

    def _tries_for(self, destination, email):
        arrivals = (each for each in self.evidence.arrivals if each.destination == destination.name)
        return [each for each in arrivals if self.leads[each.n].email == email and each.verb != "step"]

    def _death(self, destination, lead):
        """Whether the delivery was dead before it first arrived, and the operator's last action to revive it."""
        arrived = self.writes[destination.name, lead.n][0].at
        revivals = [
            each for each in self.acts(*REVIVALS, destination=destination.name, n=lead.n) if each.began < arrived
        ]
        was_rejected = any(each.at < arrived for each in self._rejections(destination.name, lead.n))
        return bool(revivals) or was_rejected, revivals[-1] if revivals else None

    @promise
    def ordered_deliveries_go_one_at_a_time(self):
        for destination, email in product(self.destinations.values(), {each.email for each in self.leads.values()}):
            tries = [each for each in self._tries_for(destination, email) if each.earliest > destination.ordered_since]
            for first, second in pairwise(tries):
                if first.status and second.at < first.ended:
                    yield Violation("two calls overlapped", destination.name, (first.n, second.n))

    @promise
    def newer_data_is_never_overwritten(self):
        records = defaultdict(list)
        for destination, lead, write in sorted(self.all_writes(), key=lambda each: each[2].at):
            if destination.kind == "record":
                earlier = records[destination.name, lead.email]
                if newer := next((each for each in earlier if precedes(lead, each)), None):
                    yield Violation(f"lead {lead.n} overwrote lead {newer.n}", destination.name, (lead.n, newer.n))
                earlier.append(lead)
            edits = [each for each in self.acts("edit", n=lead.n) if each.is_confirmed and each.ended < write.earliest]
            if destination.kind != "follow-up" and any(write.body["version"] < each.version for each in edits):
                yield Violation("it was sent without an earlier edit", destination.name, (lead.n,))

    @promise
    def quotas_hold(self):
        for integration, limit in self.evidence.quotas.items():
            if at := over_the_limit(self.evidence.calls.get(integration, []), limit):
                yield Violation(f"{integration} got more than {limit} calls in the second before {at:.3f}")

    @promise
    def partition_limits_hold(self):
        partitions = defaultdict(dict)
        for each in self.evidence.arrivals:
            if each.verb != "step":
                partitions[each.destination, self.leads[each.n].tenant][each.call] = each
        for (name, tenant), by_call in partitions.items():
            destination, calls = self.destinations[name], by_call.values()
            rate, concurrency = destination.partition_rate, destination.partition_concurrency
            if rate and (at := over_the_limit([(each.earliest, each.at) for each in calls], rate)):
                leads = tuple(each.n for each in calls if at - 1 < each.at <= at)
                yield Violation(f"tenant {tenant} made more than {rate} calls in a second", name, leads)
            # The receiver cannot tell when the caller gave up on a call that got no reply.
            answered = [each for each in calls if each.status]
            for call in answered if concurrency else ():
                if len(running := [each.n for each in answered if each.at <= call.at < each.ended]) > concurrency:
                    yield Violation(f"tenant {tenant} had {len(running)} calls at once", name, tuple(running))

    @promise
    def results_reach_followers(self):
        for destination, lead, write in self.all_writes():
            if earlier := destination.after:
                results = [result_of(earlier, each.key) for each in self.writes[earlier, lead.n] if each.at < write.at]
                if write.body["result"] not in results:
                    yield Violation(f"it got {write.body['result']!r} from {earlier}", destination.name, (lead.n,))

    @promise
    def nothing_goes_early(self):
        for destination, lead, write in self.all_writes():
            start = lead.sent_at
            if destination.after and (earlier := self.writes[destination.after, lead.n]):
                start = earlier[0].at
            if write.at < max(start + destination.delay_s, lead.sent_at + lead.delay_s):
                yield Violation("it arrived before its delay had passed", destination.name, (lead.n,))

    @promise
    def values_are_right_and_never_guessed(self):
        for destination, lead, write in self.all_writes():
            if destination.kind != "follow-up" and (write.body["email"], write.body["amount"]) != (lead.email, 1500):
                yield Violation(f"it arrived as {write.body}", destination.name, (lead.n,))
            if "," in lead.amount and write.at < destination.ambiguous_until:
                yield Violation(f"{lead.amount} was read before a setting said how", destination.name, (lead.n,))

    @promise
    def consent_is_respected(self):
        for destination, lead, write in self.all_writes():
            if not destination.needs_consent:
                continue
            if not lead.consents:
                yield Violation("it arrived without consent", destination.name, (lead.n,))
            for act in self.acts("opt out", email=lead.email):
                # A call that was under way at the opt-out may still arrive, until it times out.
                if act.is_confirmed and (act.ended < lead.sent_at or act.ended + CALL_TIMEOUT_S < write.earliest):
                    yield Violation("it arrived after an opt-out", destination.name, (lead.n,))

    @promise
    def spam_is_stopped(self):
        """A call that was under way may still arrive, until it times out. A job's follow-up is another submission."""
        for marking, release in zip(self.acts("spam"), self.acts("release"), strict=True):
            for each in self.evidence.arrivals:
                is_own = each.n in marking.leads and self.destinations[each.destination].kind != "follow-up"
                if (
                    is_own
                    and each.verb != "step"
                    and marking.ended + CALL_TIMEOUT_S < each.earliest
                    and each.at < release.began
                ):
                    yield Violation("it was sent while it was in quarantine", each.destination, (each.n,))

    @promise
    def erased_data_stays_erased(self):
        """An outbox row belongs to the application until Forebay has read it, so an erasure may miss it."""
        for act in self.acts("erase"):
            for lead in self.leads.values():
                if lead.email != act.email or lead.via == "outbox" or act.began < lead.accepted_at:
                    continue
                if self.stored["contact", lead.n]:
                    yield Violation("its data can still be exported", None, (lead.n,))
                for name, destination in self.destinations.items() if act.is_confirmed else ():
                    if destination.kind != "follow-up" and any(
                        act.ended < t.earliest for t in self.tries[name, lead.n]
                    ):
                        yield Violation("it was sent after its erasure", name, (lead.n,))

    @promise
    def tasks_end_as_asked(self):
        for task in self.evidence.tasks:
            if (task.state, task.result) != (
                ("cancelled", None) if task.is_cancelled else ("delivered", 2 * task.number)
            ):
                yield Violation(f"a task ended wrongly: {task}")

    @promise
    def previews_are_true(self):
        """An edit changes `version`, and a resend of an earlier destination changes `result`."""
        for name, body in self.evidence.previews:
            for write in self.writes[name, body["n"]]:
                fields = (body.keys() | write.body.keys()) - {"version", "result"}
                if write.key == body["key"] and any(body.get(each) != write.body.get(each) for each in fields):
                    yield Violation(f"it was previewed as {body}, but sent as {write.body}", name, (body["n"],))

    @promise
    def the_report_agrees_with_the_listing(self):
        if not (report := self.evidence.report):
            return
        leads = [each for each in self.evidence.submissions if each["form"] == "contact"]
        if report["leads"] != len(leads):
            yield Violation(f"the report has {report['leads']} leads, and the listing {len(leads)}")
        listed = Counter((name, each["state"]) for lead in leads for name, each in lead["deliveries"].items())
        for name, state in product(self.destinations, ("delivered", "suppressed", "cancelled")):
            if (reported := report["destinations"].get(name, {}).get(state, 0)) != listed[name, state]:
                yield Violation(f"the report has {reported} {state}, and the listing {listed[name, state]}", name)

    def history(self, violation):
        """What happened to the deliveries concerned, in order of time."""
        events, endings = [], []
        for lead in filter(None, map(self.leads.get, violation.leads)):
            events.append((lead.sent_at, f"lead {lead.n} sent by {lead.via}: {lead.data}, delay {lead.delay_s} s"))
            events.append((lead.accepted_at, f"lead {lead.n} accepted as {lead.id}"))
            for submission in self.stored["contact", lead.n] + self.stored["receipt", lead.n]:
                endings += [
                    f"lead {lead.n} at {name}, by the API: {_brief(delivery)}"
                    for name, delivery in submission["deliveries"].items()
                    if self._concerns(violation, name)
                ]
        for each in self.evidence.arrivals:
            if each.n in violation.leads and self._concerns(violation, each.destination):
                outcome = f"{'acted' if each.acted else 'did not act'}, replied {each.status}, key {each.key[-6:]}"
                events.append((each.at, f"lead {each.n} {each.verb} at {each.destination}: {outcome}"))
        for act in self.evidence.acts:
            if not act.leads or (set(act.leads) & set(violation.leads) and self._concerns(violation, act.destination)):
                about = " ".join(str(each) for each in (act.destination, act.email, act.leads[:8]) if each)
                events.append((act.began, f"{act.name} {about} until {act.ended:.3f}{'' if act.is_confirmed else '?'}"))
        return [f"{at:.3f} {text}" for at, text in sorted(events) if at < inf] + endings

    def _concerns(self, violation, name):
        destination = self.destinations.get(violation.destination)
        return not destination or name in (None, destination.name, destination.after)


def _brief(delivery):
    attempts = [(each["outcome"], each["cause"]) for each in delivery.get("history", ())[-6:]]
    return {name: delivery.get(name) for name in ("key", "state", "reason", "waiting_for", "kept")}, attempts


def report(evidence):
    """Empty if every promise held. Otherwise, the first violation of each promise, with its history."""
    checker, lines = Checker(evidence), []
    for name, violations in checker.violations().items():
        first = violations[0]
        lines.append(f"BROKEN {name} ({len(violations)}): leads {first.leads} at {first.destination}: {first.text}")
        lines += [f"    {line}" for line in checker.history(first)]
    return "\n".join(lines)
