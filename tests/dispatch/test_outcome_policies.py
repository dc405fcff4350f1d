"""The outcome table and the assignment of integrations."""

from collections import Counter
from random import Random

from hypothesis import given
from hypothesis import strategies as st

from forebay.connectors.http.settings import HttpDestination
from forebay.dispatch.ownership import assign
from forebay.dispatch.policy import backoff_s, decide
from forebay.model.deliveries import Claim
from forebay.model.outcomes import Failed, Forbidden, Rejected, Throttled, Unauthorized, Unclear, Withheld
from forebay.model.states import Lane, State


def destination(**settings):
    return HttpDestination.model_validate({"type": "http", "integration": "acme"} | settings)


def claim(key="k", *, lane=Lane.LIVE, attempts=0, age_s=0, doubt_s=None):
    return Claim(key, 1, "hook", lane, attempts, age_s, doubt_s, None)


destinations = st.sampled_from(
    [destination(max_attempts=3), destination(when_unclear="resend"), destination(verify_path="/{{ key }}")]
)
claims = st.builds(
    claim,
    lane=st.sampled_from(Lane),
    attempts=st.integers(0, 50),
    age_s=st.floats(0, 1e6),
    doubt_s=st.none() | st.floats(0, 1000),
)
waits = st.none() | st.floats(0, 86400)
outage_signs = st.builds(Failed, wait_s=waits) | st.builds(Unauthorized) | st.builds(Forbidden)
failures = outage_signs | st.builds(Unclear, wait_s=waits) | st.builds(Rejected)


@given(st.integers(0, 10_000), st.integers())
def test_backoff_is_capped_and_keeps_its_jitter(attempts, seed):
    chance, ceiling_s = Random(seed), min(3600, 2 ** max(attempts, 1))
    samples = {backoff_s(attempts, destination(), chance) for _ in range(3)}
    assert len(samples) == 3
    assert all(ceiling_s / 2 <= sample <= ceiling_s for sample in samples)


@given(claims, outage_signs, destinations)
def test_an_outage_costs_no_attempt_and_kills_nothing(claim, outcome, destination):
    settled = decide(claim, outcome, destination, outage=True, chance=Random(0))
    assert (settled.state, settled.attempts) == (State.PENDING, claim.attempts)


@given(claims, st.builds(Throttled) | st.builds(Withheld), destinations, st.booleans())
def test_waiting_on_the_integration_changes_nothing(claim, outcome, destination, outage):
    settled = decide(claim, outcome, destination, outage=outage, chance=Random(0))
    kept = (State.PENDING, claim.attempts, claim.lane, claim.doubt_s)
    assert (settled.state, settled.attempts, settled.lane, settled.doubt_s) == kept


@given(claims, failures, destinations, st.booleans())
def test_doubt_is_never_forgotten_and_retries_wait_long_enough(claim, outcome, destination, outage):
    settled = decide(claim, outcome, destination, outage=outage, chance=Random(0))

    if claim.doubt_s is not None or (isinstance(outcome, Unclear) and destination.when_unclear == "hold"):
        assert settled.doubt_s is not None
        assert settled.state is State.PENDING or settled.reason == "unclear"
    if settled.state is State.PENDING:
        assert settled.wait_s >= max(1, getattr(outcome, "wait_s", None) or 0)
        assert settled.lane is (Lane.BULK if claim.lane is Lane.BULK else Lane.RETRY)


instances, integrations = st.sampled_from("ABCD"), st.sampled_from("pqrstuvw")
holdings = st.dictionaries(integrations, instances)


@given(st.dictionaries(instances, st.dictionaries(integrations, st.integers(0, 2))), holdings)
def test_each_integration_goes_to_one_of_the_best_offers_and_then_stays(offers, holders):
    owners = assign(offers, holders)
    assert owners.keys() == {name for offered in offers.values() for name in offered}
    for name, owner in owners.items():
        assert offers[owner][name] == max(offered.get(name, -1) for offered in offers.values())
    assert assign(offers, owners) == owners
    assert assign(dict(reversed(offers.items())), holders) == owners


@given(st.sets(instances, min_size=1), st.sets(integrations), holdings)
def test_equal_instances_get_even_shares(names, known, holders):
    shares = Counter(assign({name: dict.fromkeys(known, 1) for name in names}, holders).values())
    assert max(shares[name] for name in names) - min(shares[name] for name in names) <= 1
