"""Driven by `hubspot-api-client`, HubSpot's own client, and by plain calls for paths that it lacks."""

import json

import hubspot
import pytest
import requests
from hubspot.crm.contacts import ApiException

from forebay.rehearsal.vendors.hubspot import HubSpotApi

ANA, BO, CY = "ana@example.com", "bo@example.com", "cy@example.com"


@pytest.fixture
def api(serve):
    return serve(HubSpotApi())


@pytest.fixture
def client(api):
    return hubspot.Client.create(access_token=api.token, host=api.url, retry=False)


@pytest.fixture
def contacts(client):
    return client.crm.contacts


def refusal_of(call, *args):
    with pytest.raises(ApiException) as refusal:
        call(*args)
    return refusal.value.status, json.loads(refusal.value.body)


def plain_call(api, method, path, **options):
    return requests.request(method, api.url + path, headers={"Authorization": f"Bearer {api.token}"}, **options)


def new(email, *, traced=False, **properties):
    return {"properties": {"email": email, **properties}} | ({"objectWriteTraceId": email} if traced else {})


def test_a_contact_is_created_once_then_patched(api, contacts):
    inputs = [new("Ana@Example.com", firstname="Ana", lifecyclestage="customer")]
    [created] = contacts.batch_api.create({"inputs": inputs}).results
    status, body = refusal_of(contacts.batch_api.create, {"inputs": [new(ANA)]})
    assert (status, body["message"].split("Existing ID: ")[1]) == (409, created.id)
    change = {"id": created.id, "properties": {"firstname": "", "lifecyclestage": "lead"}}
    contacts.batch_api.update({"inputs": [change]})
    read = contacts.basic_api.get_by_id(ANA, id_property="email", properties=["firstname", "lifecyclestage"])
    assert (read.properties["firstname"], read.properties["lifecyclestage"]) == (None, "customer")
    assert read.updated_at > created.updated_at


def test_results_are_out_of_order_and_lower_cased(contacts):
    reply = contacts.batch_api.create({"inputs": [new("ANA@example.com"), new(BO)]})
    assert [result.properties["email"] for result in reply.results] == [BO, ANA]


def test_one_bad_input_sinks_a_batch_unless_all_are_traced(api, contacts):
    status, body = refusal_of(contacts.batch_api.create, {"inputs": [new(ANA), new(BO, nope="1")]})
    [listed] = json.loads(body["message"].removeprefix("Property values were not valid: "))
    assert (status, listed["error"], listed["name"], api.portal.contacts) == (400, "PROPERTY_DOESNT_EXIST", "nope", {})
    assert "errors" not in body
    reply = contacts.batch_api.create({"inputs": [new(ANA, traced=True), new(BO, traced=True, nope="1")]})
    assert [result.object_write_trace_id for result in reply.results] == [ANA]
    assert reply.errors[0].context == {"objectWriteTraceId": [BO]}


def test_an_updates_error_names_its_input_by_id_alone(api, contacts):
    changes = [{"id": api.plant(email), "objectWriteTraceId": email} for email in (ANA, BO)]
    inputs = [changes[0] | {"properties": {"city": "Oslo"}}, changes[1] | {"properties": {"lifecyclestage": "king"}}]
    assert contacts.batch_api.update({"inputs": inputs}).errors[0].context == {"ids": [changes[1]["id"]]}
    asked = {"properties": [], "propertiesWithHistory": ["city"], "inputs": [{"id": changes[0]["id"]}]}
    assert contacts.batch_api.read(asked).results[0].properties_with_history["city"][0].value == "Oslo"


def test_a_repeated_address_or_a_101st_input_sinks_a_batch(api, contacts):
    repeated = [new(email, traced=True) for email in (ANA, ANA.upper())]
    status, body = refusal_of(contacts.batch_api.create, {"inputs": repeated})
    assert (status, body["context"]["ids"]) == (400, [ANA])
    assert "Duplicate IDs found in batch input" in body["message"]
    too_many = [new(f"{n}@example.com") for n in range(101)]
    assert refusal_of(contacts.batch_api.create, {"inputs": too_many})[0] == 400
    assert len(contacts.batch_api.create({"inputs": too_many[:100]}).results) == 100


def test_a_batch_can_succeed_and_write_nothing(api, contacts):
    api.quirks.empty_batches = True
    assert contacts.batch_api.create({"inputs": [new(ANA)]}).results == []
    assert api.records_for(ANA) == []


def test_a_merge_leaves_a_secondary_address_and_a_half_working_id(api, contacts):
    old_id, primary_id = api.plant(BO), api.plant(ANA)
    api.portal.merge(old_id, primary_id)
    asked = {
        "idProperty": "email",
        "properties": ["email", "hs_additional_emails"],
        "inputs": [{"id": BO}, {"id": CY}],
    }
    reply = contacts.batch_api.read(asked)
    assert (reply.results[0].properties["email"], reply.results[0].properties["hs_additional_emails"]) == (
        ANA,
        BO,
    )
    assert (reply.errors[0].category, reply.errors[0].context) == ("OBJECT_NOT_FOUND", {"ids": [CY]})
    change = {"properties": {"city": "Oslo"}}
    assert contacts.batch_api.update({"inputs": [{"id": old_id, **change}]}).num_errors == 1
    assert contacts.basic_api.get_by_id(old_id).id == primary_id


def test_search_lags_and_has_its_own_limit(api, contacts):
    api.plant(ANA)
    api.plant(BO)
    api.opt_out(BO)
    rules = [
        {"propertyName": "hs_email_optout", "operator": "EQ", "value": "true"},
        {"propertyName": "lastmodifieddate", "operator": "GTE", "value": "1700000000000"},
    ]
    query = {"filterGroups": [{"filters": rules}], "sorts": ["lastmodifieddate"]}
    api.search_quota = (2, 60)
    assert contacts.search_api.do_search(query).total == 0
    api.quirks.search_lag = 0
    assert [found.properties["email"] for found in contacts.search_api.do_search(query).results] == [BO]
    assert refusal_of(contacts.search_api.do_search, query)[1]["policyName"] == "SECONDLY"


def test_the_client_pages_through_all_contacts(api, contacts):
    planted = [api.plant(f"{n}@example.com") for n in range(150)]
    assert [contact.id for contact in contacts.get_all()] == planted


@pytest.mark.parametrize(("seconds", "policy"), [(10, "TEN_SECONDLY_ROLLING"), (86_400, "DAILY")])
def test_a_429_names_its_policy_and_promises_no_wait(api, seconds, policy):
    api.quotas = [(1, seconds)]
    allowed, refused = (plain_call(api, "GET", "/crm/v3/objects/contacts") for _ in range(2))
    assert [value for name, value in allowed.headers.items() if name.endswith("Remaining")] == ["0"]
    assert (refused.status_code, refused.json()["policyName"]) == (429, policy)
    assert "Retry-After" not in refused.headers


def test_properties_say_which_can_be_written(client):
    found = {item.name: item for item in client.crm.properties.core_api.get_all("contacts").results}
    assert found["hs_email_optout"].modification_metadata.read_only_value
    assert not found["email"].modification_metadata.read_only_value


def test_only_the_2026_09_api_enforces_required_properties(api):
    api.portal.required.add("company")
    body = {"inputs": [new(ANA)]}
    refused = plain_call(api, "POST", "/crm/objects/2026-09/contacts/batch/create", json=body)
    assert refused.json()["errors"][0]["code"] == "MISSING_REQUIRED_PROPERTY"
    assert plain_call(api, "POST", "/crm/objects/2026-03/contacts/batch/create", json=body).status_code == 201


def test_a_refreshed_token_works_until_revoked(api, client):
    oauth = api.oauth
    granted = client.oauth.tokens_api.create(
        grant_type="refresh_token",
        client_id=oauth.client_id,
        client_secret=oauth.client_secret,
        refresh_token=oauth.refresh_token,
    )
    client.access_token = granted.access_token
    assert (granted.expires_in, client.crm.contacts.basic_api.get_page().results) == (1800, [])
    oauth.revoke_access_token()
    assert refusal_of(client.crm.contacts.basic_api.get_page)[0] == 401


def test_an_opt_out_of_everything_can_be_read_back(api):
    everything = f"/communication-preferences/v4/statuses/{ANA}/unsubscribe-all?channel=EMAIL"
    assert plain_call(api, "GET", everything).json()["results"] == []
    plain_call(api, "POST", everything)
    assert plain_call(api, "GET", everything).json()["results"][0]["wideStatusType"] == "PORTAL_WIDE"
    assert api.opted_out(ANA)
