"""Driven by `mailchimp-marketing`, Mailchimp's own client."""

import json
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from functools import partial

import mailchimp_marketing
import pytest
from mailchimp_marketing.api_client import ApiClientError

from forebay.rehearsal.simulator import Hang
from forebay.rehearsal.vendors.mailchimp import MailchimpApi

ANA = "ana@example.com"
ANA_HASH = "cdb9d6a1dddc375a09cc83e3001598dc"


@pytest.fixture
def api(serve):
    return serve(MailchimpApi())


@pytest.fixture
def client(api):
    client = mailchimp_marketing.Client({"api_key": api.api_key})
    client.api_client.host = api.base_url
    return client


@pytest.fixture
def put(api, client):
    def put(**fields):
        body = {"email_address": ANA, "status_if_new": "subscribed", **fields}
        return client.lists.set_list_member(api.audience.id, ANA_HASH, body)

    return put


def refusal_of(call, *args, **options):
    with pytest.raises(ApiClientError) as refusal:
        call(*args, **options)
    return json.loads(refusal.value.text)


def test_an_upsert_keeps_omitted_fields_and_ignores_unknown_ones(api, client, put):
    assert put(merge_fields={"FNAME": "Ana", "NOPE": "x"})["id"] == ANA_HASH
    put(merge_fields={"LNAME": "é" * 200})
    client.lists.update_list_member_tags(api.audience.id, ANA_HASH, {"tags": [{"name": "demo", "status": "active"}]})
    [record] = api.records_for(ANA)
    assert (record["FNAME"], record["LNAME"], record["tags"]) == ("Ana", "é" * 127, ["demo"])
    assert "NOPE" not in record


def test_only_an_api_unsubscribe_can_be_undone(api, client, put):
    put()
    client.lists.update_list_member(api.audience.id, ANA_HASH, {"status": "unsubscribed"})
    assert put()["status"] == "unsubscribed"
    assert put(status="subscribed")["status"] == "subscribed"
    api.opt_out(ANA)
    assert put()["status"] == "unsubscribed"
    assert refusal_of(put, status="subscribed")["title"] == "Member In Compliance State"


def test_an_archived_member_can_return_but_a_forgotten_one_cannot(api, client, put):
    put()
    api.audience.set_status(api.audience.member(ANA), "archived")
    assert client.lists.get_list_member(api.audience.id, ANA_HASH)["status"] == "archived"
    assert put()["status"] == "subscribed"
    api.audience.forget(api.audience.member(ANA))
    assert "permanently deleted" in refusal_of(put)["detail"]


@pytest.mark.parametrize(
    ("group", "phrase"),
    [("fake", "looks fake or invalid"), ("over_subscribed", "signed up to a lot of lists")],
)
def test_some_addresses_are_refused(api, put, group, phrase):
    getattr(api.audience, group).add(ANA)
    assert phrase in refusal_of(put)["detail"]


def test_a_required_merge_field_is_listed_and_enforced(api, client, put):
    api.audience.define("AGE", "number", required=True)
    assert client.lists.get_list_merge_fields(api.audience.id)["merge_fields"][-1]["required"]
    assert refusal_of(put)["errors"][0]["field"] == "AGE"
    assert api.records_for(ANA) == []
    assert put(merge_fields={"AGE": "30"})["status"] == "subscribed"


def test_a_field_that_was_not_sent_is_validated_too(api, client, put):
    api.audience.add(ANA, "subscribed", {"ADDRESS": {"city": "Salem"}}, validate=False)
    assert refusal_of(put, merge_fields={"FNAME": "Ana"})["errors"][0]["field"] == "ADDRESS"
    leaving = {"status": "unsubscribed"}
    client.lists.update_list_member(api.audience.id, ANA_HASH, leaving, skip_merge_validation=True)
    assert api.opted_out(ANA)


def test_groups_are_listed_and_joined_by_id(api, client, put):
    api.audience.add_group("Topics", ["News", "Events"])
    [group] = client.lists.get_list_interest_categories(api.audience.id)["categories"]
    _, events = client.lists.list_interest_category_interests(api.audience.id, group["id"])["interests"]
    put(interests={events["id"]: True})
    assert api.records_for(ANA)[0]["groups"] == ["Events"]
    assert refusal_of(put, interests={"Events": True})["status"] == 400


def test_opt_outs_can_be_polled(api, client):
    for n in range(12):
        api.opt_out(f"{n}@example.com")
    api.plant(ANA)
    poll = partial(client.lists.get_list_members_info, api.audience.id)
    earlier, later = ((datetime.now(UTC) + timedelta(minutes=n)).isoformat() for n in (-1, 1))
    first = poll(status="unsubscribed", unsubscribed_since=earlier)
    assert (len(first["members"]), first["total_items"]) == (10, 12)
    last = poll(status="unsubscribed", offset=11, fields=["members.email_address"])
    assert last == {"members": [{"email_address": "11@example.com"}]}
    assert poll(status="unsubscribed", unsubscribed_since=later)["members"] == []
    assert refusal_of(poll, unsubscribed_since=earlier)["status"] == 400


def test_the_eleventh_call_at_once_is_throttled(api, client, run):
    assert "health_status" in client.ping.get()
    api.fault = lambda call: Hang() if api.in_flight <= 10 else None
    with ThreadPoolExecutor(10) as threads:
        try:
            for _ in range(10):
                threads.submit(client.ping.get)
            run(api.wait_until(lambda: api.in_flight == 10))
            assert refusal_of(client.ping.get)["status"] == 429
            api.quirks.throttle_status = 403
            with pytest.raises(json.JSONDecodeError):
                refusal_of(client.ping.get)
        finally:
            run(api.stop())
