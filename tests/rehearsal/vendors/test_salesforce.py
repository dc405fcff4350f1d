"""Driven by `simple-salesforce`, a community client: it is not Salesforce's own."""

from datetime import UTC, datetime, timedelta

import pytest
import requests
from simple_salesforce import Salesforce, SalesforceError, format_soql

from forebay.rehearsal.vendors.salesforce import SalesforceApi

ANA, BO = "ana@example.com", "bo@example.com"
NAMES = {"LastName": "Ruiz", "Company": "Acme"}


@pytest.fixture
def api(serve, server_tls):
    return serve(SalesforceApi(tls=server_tls))


@pytest.fixture
def session(ca_file):
    with requests.Session() as session:
        session.trust_env, session.verify = False, ca_file
        yield session


@pytest.fixture
def sf(api, session):
    return Salesforce(instance_url=api.url, session_id=api.token, session=session, version="62.0")


def refusal_of(call, *args, **options):
    with pytest.raises(SalesforceError) as refusal:
        call(*args, **options)
    return refusal.value.status, refusal.value.content[0]


def results_of(sf, method, records, headers=None, **options):
    records = [{"attributes": {"type": "Lead"}, **record} for record in records]
    return sf.restful("composite/sobjects", method=method, json={"records": records, **options}, headers=headers or {})


def save_all(*arguments, **options):
    return [result["success"] or result["errors"][0]["statusCode"] for result in results_of(*arguments, **options)]


def field_of(sf, lead_id, name):
    [lead] = sf.query(f"SELECT {name} FROM Lead WHERE Id = '{lead_id}'")["records"]
    return lead[name]


def test_a_lead_is_created_then_updated(api, sf):
    [created] = results_of(sf, "POST", [NAMES | {"Email": "Ana@Example.com"}])
    assert save_all(sf, "PATCH", [{"Id": created["id"], "title": "Chief"}]) == [True]
    assert [field_of(sf, created["id"], name) for name in ("Email", "Title", "Company")] == [ANA, "Chief", "Acme"]
    assert save_all(sf, "PATCH", [{"Id": created["id"], "Title": "Twice"}] * 2) == ["DUPLICATE_VALUE"] * 2


def test_each_record_of_a_collection_has_its_own_result(api, sf):
    records = [NAMES, {"LastName": "Berg"}, NAMES | {"FirstName": "x" * 41}]
    failures = ["REQUIRED_FIELD_MISSING", "STRING_TOO_LONG"]
    all_or_none = save_all(sf, "POST", records, allOrNone=True)
    assert (all_or_none, api.org.records["Lead"]) == (["ALL_OR_NONE_OPERATION_ROLLED_BACK", *failures], {})
    assert save_all(sf, "POST", records) == [True, *failures]
    assert len(api.org.records["Lead"]) == 1


@pytest.mark.parametrize(
    "records",
    [[NAMES] * 201, [NAMES, NAMES | {"Nope__c": 1}], [NAMES, NAMES | {"HasOptedOutOfEmail": "maybe"}]],
)
def test_a_malformed_collection_fails_whole(api, sf, records):
    assert refusal_of(save_all, sf, "POST", records)[0] == 400
    assert api.org.records["Lead"] == {}


def test_locked_converted_and_deleted_leads_cannot_be_updated(api, sf):
    ids = locked, converted, deleted, _ = [api.plant(f"{n}@example.com") for n in range(4)]
    api.org.locked.add(locked)
    contact_id = api.org.convert(converted)
    api.org.delete(deleted)
    results = save_all(sf, "PATCH", [{"Id": lead_id, "Title": "Chief"} for lead_id in ids])
    assert results == ["UNABLE_TO_LOCK_ROW", "CANNOT_UPDATE_CONVERTED_LEAD", "ENTITY_IS_DELETED", True]
    assert field_of(sf, converted, "ConvertedContactId") == contact_id
    assert [record["id"] for record in api.records_for("1@example.com")] == [contact_id]


def test_an_update_reassigns_the_lead_unless_told_not_to(api, sf):
    lead_id = api.plant(ANA)
    owner = field_of(sf, lead_id, "OwnerId")
    save_all(sf, "PATCH", [{"Id": lead_id, "Title": "Chief"}], headers={"Sforce-Auto-Assign": "FALSE"})
    assert field_of(sf, lead_id, "OwnerId") == owner
    save_all(sf, "PATCH", [{"Id": lead_id, "Title": "Chief"}])
    assert field_of(sf, lead_id, "OwnerId") != owner


def test_a_duplicate_rule_names_its_match_but_misses_a_race(api, sf):
    lead_id = api.plant(ANA)
    [error] = results_of(sf, "POST", [NAMES | {"Email": ANA}])[0]["errors"]
    assert error["duplicateResut"]["matchResults"][0]["matchRecords"][0]["record"]["Id"] == lead_id
    assert save_all(sf, "POST", [NAMES | {"Email": BO}] * 2) == [True, True]


def test_a_namesake_is_saved_only_once_an_alert_is_acknowledged(api, sf):
    namesake = NAMES | {"FirstName": "Ana", "Phone": "415 555 0100"}
    acknowledged = {"Sforce-Duplicate-Rule-Header": "allowSave=true"}
    api.plant(ANA, namesake)
    assert save_all(sf, "POST", [namesake | {"Email": BO}]) == ["DUPLICATES_DETECTED"]
    assert save_all(sf, "POST", [namesake | {"Email": BO}], acknowledged) == [True]
    api.quirks.duplicate_rule = "block"
    assert save_all(sf, "POST", [namesake], acknowledged) == ["DUPLICATES_DETECTED"]


@pytest.mark.parametrize("company", ["O'Brien", "back\\slash", "x' OR Company != '", 'a\n"b"\tc', "50%_é"])
def test_text_escaped_by_the_client_matches_itself_alone(api, sf, company):
    lead_id = api.plant(ANA, {"Company": company})
    api.plant(BO)
    found = sf.query(format_soql("SELECT Id FROM Lead WHERE Company = {}", company))
    assert [record["Id"] for record in found["records"]] == [lead_id]


@pytest.mark.parametrize(
    ("rest", "code"),
    [
        ("Lead WHERE Company = 'O'Brien'", "MALFORMED_QUERY"),
        (r"Lead WHERE Company = 'a\%'", "MALFORMED_QUERY"),
        ("Lead WHERE Company = 'a\nb'", "MALFORMED_QUERY"),
        ("Lead WHERE Title = 'a' AND Title = 'b' OR Title = 'c'", "MALFORMED_QUERY"),
        ("Lead WHERE CreatedDate > '2026-05-01T00:00:00Z'", "INVALID_FIELD"),
        ("Lead WHERE Nope__c = 'a'", "INVALID_FIELD"),
        ("Nope", "INVALID_TYPE"),
    ],
)
def test_a_bad_query_is_refused(sf, rest, code):
    status, error = refusal_of(sf.query, "SELECT Id FROM " + rest)
    assert (status, error["errorCode"]) == (400, code)


def test_a_query_filters_orders_and_pages(api, sf):
    api.quirks.query_page = 2
    emails = [f"{n}@example.com" for n in range(7)]
    for email in emails:
        api.opt_out(email)
    api.edit(emails[0], {"HasOptedOutOfEmail": False})
    soql = (
        "select email from lead where Email in {} and HasOptedOutOfEmail = true and SystemModstamp > {} order by Email"
    )
    asked, hour = [email.upper() for email in emails[:6]], timedelta(hours=1)
    found = sf.query_all(format_soql(soql, asked, datetime.now(UTC) - hour))
    assert ([record["Email"] for record in found["records"]], len(api.calls)) == (emails[1:6], 3)
    assert sf.query(format_soql(soql, asked, datetime.now(UTC) + hour))["totalSize"] == 0


def test_describe_says_which_fields_are_writable(sf):
    fields = {field["name"]: field for field in sf.Lead.describe()["fields"]}
    assert (fields["Title"]["createable"], fields["CreatedDate"]["updateable"]) == (True, False)


def test_a_spent_quota_is_a_403(api, sf):
    api.quotas = [(1, 86_400)]
    sf.query("SELECT Id FROM Lead")
    assert tuple(sf.api_usage["api-usage"]) == (1, 1)
    status, error = refusal_of(sf.query, "SELECT Id FROM Lead")
    assert (status, error["errorCode"]) == (403, "REQUEST_LIMIT_EXCEEDED")
    assert "TotalRequests" in error["message"]


def test_a_token_has_no_stated_life_and_ends_with_a_401(api, session):
    client = (api.oauth.client_id, api.oauth.client_secret)
    granted = session.post(api.url + "/services/oauth2/token", {"grant_type": "client_credentials"}, auth=client).json()
    assert not {"expires_in", "refresh_token"} & granted.keys()
    sf = Salesforce(instance_url=granted["instance_url"], session_id=granted["access_token"], session=session)
    assert sf.query("SELECT Id FROM Lead")["done"]
    api.oauth.revoke_access_token()
    assert refusal_of(sf.query, "SELECT Id FROM Lead")[1]["errorCode"] == "INVALID_SESSION_ID"
