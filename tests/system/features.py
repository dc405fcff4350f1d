"""Picks a configuration from a seed, and writes it as TOML.

To add a feature, write a function with `@feature` that changes the plan, and give it its settings in `Plan.table`.
"""

import json
from math import inf

from tests.system.evidence import CALL_TIMEOUT_S, Destination

QUOTAS = {"acme": 40, "beta": 60}
FEATURES = []


def feature(*, share=0.6, is_released=True):
    """`share` of the seeds use it. A run against the latest release leaves out the features that it lacks."""

    def register(function):
        FEATURES.append((function, share, is_released))
        return function

    return register


class Plan:
    def __init__(self, chance, *, released_only=False):
        self.chance = chance
        self.destinations = {}
        self.outbox = None  # the settings of its table
        self.renamed = set()
        self.add("plain")
        self.features = []
        for function, share, is_released in FEATURES:
            if chance.random() < share and (is_released or not released_only):
                self.features.append(function.__name__)
                function(self)

    def add(self, name, **promises):
        promises.setdefault("integration", self.chance.choice(list(QUOTAS)))
        self.destinations[name] = Destination(name, **promises)

    def some(self, most=2, kinds=("plain", "batch", "record", "job")):
        suitable = [each for each in self.destinations.values() if each.kind in kinds]
        return self.chance.sample(suitable, min(len(suitable), self.chance.randint(1, most)))

    def name(self, first_name):
        return f"{first_name}_renamed" if first_name in self.renamed else first_name

    def toml(self, urls):
        listed = [self.name(each.name) for each in self.destinations.values() if each.kind != "follow-up"]
        tables = {("forms", "contact"): {"destinations": listed, "public": True, "email_field": "email"}}
        for name, quota in QUOTAS.items():
            times = {"timeout": f"{CALL_TIMEOUT_S}s", "job_timeout": "3500ms", "visibility": "5s"}
            tables["integrations", name] = {"type": "http", "base_url": urls[name], "rate": f"{quota}/s"} | times
        for each in self.destinations.values():
            tables["jobs" if each.kind == "job" else "destinations", each.name] = self.table(each)
        if "job" in self.destinations:
            tables["forms", "receipt"] = {"destinations": [self.name("receipt")], "public": False}
        if self.outbox:
            tables["outboxes", "app"] = self.outbox
        lines = []
        for (kind, name), table in tables.items():
            is_renamed = name in self.renamed
            lines.append(f"[{kind}.{self.name(name)}]")
            lines += _pairs(table | ({"previous_names": [name]} if is_renamed else {}))
        return "\n".join(lines) + "\n"

    def table(self, destination):
        table = {"backoff": "200ms", "max_backoff": "2s"}
        table |= {"visibility": "8s"} if destination.kind == "job" else self._requests(destination)
        if destination.after:
            table["after"] = self.name(destination.after)
        if destination.ordered_since < inf and destination.kind != "record":  # `find` orders by its search
            table["order_by"] = "{{ email }}"
        if destination.partition_rate:
            table |= {"partition_by": "{{ data.tenant }}", "partition_rate": f"{destination.partition_rate}/s"}
        if destination.partition_concurrency:
            table |= {"partition_by": "{{ data.tenant }}", "partition_concurrency": destination.partition_concurrency}
        if destination.delay_s:
            table["delay"] = f"{destination.delay_s}s"
        if destination.needs_consent:
            table |= {"purpose": "marketing", "consent_field": "news"}
        return table

    def _requests(self, destination):
        path, body = f"/{destination.name}", {"n": "{{ data.n }}", "key": "{{ key }}"}
        if destination.kind != "follow-up":
            reading = {inf: "int", -inf: "replace(',', '') | int"}.get(destination.ambiguous_until, "int(decimal='.')")
            body |= {"email": "{{ email }}", "version": "{{ data.version }}"}
            body["amount"] = "{{ data.amount | " + reading + " }}"
        if destination.after:
            body["result"] = "{{ results." + self.name(destination.after) + ".json.result }}"
        table = {"integration": self.name(destination.integration), "path": path, "body": body, "settle": "2s"}
        if destination.kind == "batch":
            table["batch"] = {"size": 5}
        if destination.kind == "record":
            table["path"] = path + "/records"
            table["find"] = {"path": path + "/records?email={{ email }}", "id": "reply.json.id"}
            table["update"] = {"path": path + "/records/{{ found }}"}
        elif destination.can_verify:
            table["verify_path"] = path + "/keys/{{ key }}"
        return table


def _pairs(table):
    return [
        f"{name} = " + ("{ " + ", ".join(_pairs(value)) + " }" if isinstance(value, dict) else json.dumps(value))
        for name, value in table.items()
    ]


@feature(share=0.5)
def http_batch(plan):
    plan.add("batched", kind="batch")


@feature(share=0.5)
def find_and_update(plan):
    plan.add("record", kind="record", can_verify=True, ordered_since=-inf)


@feature(share=0.4)
def job_with_steps(plan):
    plan.add("job", kind="job", integration="job")
    plan.add("receipt", kind="follow-up", can_verify=True)


@feature(share=0.7)
def after_with_results(plan):
    (earlier,) = plan.some(1, kinds=("plain", "batch", "job"))
    plan.add("follower", after=earlier.name)


@feature(share=0.3)
def after_for_any_kind(plan):
    for each in plan.some(1, kinds=("batch", "record", "job")):
        each.after = "plain"


@feature()
def verify_path(plan):
    for each in plan.some(kinds=("plain",)):
        each.can_verify = True


@feature(share=0.8)
def order_by(plan):
    for each in plan.some(3):
        each.ordered_since = -inf


@feature(is_released=False)
def partition_rate(plan):
    for each in plan.some():
        each.partition_rate = plan.chance.choice([8, 12])


@feature(is_released=False)
def partition_concurrency(plan):
    for each in plan.some():
        each.partition_concurrency = plan.chance.choice([1, 2])


@feature(share=0.4, is_released=False)
def delay(plan):
    for each in plan.some():
        each.delay_s = 1


@feature()
def consent(plan):
    for each in plan.some():
        each.needs_consent = True


@feature(share=0.4, is_released=False)
def missing_setting(plan):
    for each in plan.some(1, kinds=("plain", "batch", "record")):
        each.ambiguous_until = inf


@feature()
def outbox(plan):
    plan.outbox = {"url": "${APP_DATABASE_URL}"}


@feature(is_released=False)
def job_as_a_task(plan):
    """The worker runs `typed_app`."""
