"""Driven by `closeio`, Close's own client."""

import closeio_api
import pytest
import requests

from forebay.rehearsal.vendors.close import CloseApi

ANA = "ana@example.com"


@pytest.fixture
def api(serve):
    api = serve(CloseApi(quotas=()))
    api.quirks.search_lag = 0
    return api


@pytest.fixture
def close(api):
    return closeio_api.API(api.base_url + "/", api.api_key)


def search(close, email, mode="phrase", **options):
    by_email = {
        "type": "has_related",
        "this_object_type": "contact",
        "related_object_type": "contact_email",
        "related_query": {
            "type": "field_condition",
            "field": {"type": "regular_field", "object_type": "contact_email", "field_name": "email"},
            "condition": {"type": "text", "mode": mode, "value": email},
        },
    }
    query = {"type": "and", "queries": [{"type": "object_type", "object_type": "contact"}, by_email]}
    return close.post("data/search", {"query": query, **options})


def status_of(call, *args):
    with pytest.raises(closeio_api.APIError) as refusal:
        call(*args)
    return refusal.value.response.status_code


def test_a_lead_is_created_patched_and_annotated(api, close):
    api.add_field("custom.cf_source")
    contact = {"name": "Ana", "emails": [{"email": ANA}]}
    lead = close.post("lead", {"name": "Acme", "custom.cf_source": "webinar", "contacts": [contact]})
    updated = close.put(f"lead/{lead['id']}", {"description": "Anvils"})
    note = close.post("activity/note", {"lead_id": lead["id"], "note": "1 < 2"})
    assert updated["date_updated"] > lead["date_updated"]
    assert "1 &lt; 2" in note["note_html"]
    chosen = close.get(f"lead/{lead['id']}", {"_fields": "name,custom"})
    assert chosen == {"name": "Acme", "custom.cf_source": "webinar"}
    [record] = api.records_for(ANA)
    assert (record["contact.name"], record["description"], record["notes"]) == ("Ana", "Anvils", ["1 < 2"])


def test_search_trails_creation_and_deletion(api, close):
    api.quirks.search_lag = 60
    lead_id = api.plant(ANA)
    assert search(close, ANA)["data"] == []
    assert close.get(f"lead/{lead_id}")["id"] == lead_id
    api.quirks.search_lag = 0
    assert len(search(close, ANA)["data"]) == 1
    api.quirks.search_lag = 60
    api.remove(ANA)
    assert len(search(close, ANA)["data"]) == 1
    assert status_of(close.get, f"lead/{lead_id}") == 404
    assert status_of(close.post, "activity/note", {"lead_id": lead_id, "note": "Hello"}) == 400


def test_search_returns_near_matches_a_page_at_a_time(api, close):
    for email in (ANA, "ana@example.com.au", "bo@example.com"):
        api.plant(email)
    first = search(close, ANA, _limit=1, _fields={"contact": ["emails"]})
    second = search(close, ANA, _limit=1, cursor=first["cursor"])
    assert first["data"][0]["emails"][0]["email"] == "ana@example.com.au"
    assert (set(second["data"][0]), second["cursor"]) == ({"id", "__object_type"}, None)
    assert status_of(search, close, ANA, "exact_value") == 400
    api.quirks.near_matches = False
    assert len(search(close, ANA)["data"]) == 1


def test_a_merge_moves_contacts_and_notes_and_is_logged(api, close):
    source, destination = api.plant(ANA), api.plant("bo@example.com")
    close.post("activity/note", {"lead_id": source, "note": "Hello"})
    api.account.merge(source, destination)
    assert status_of(close.get, f"lead/{source}") == 404
    assert len(close.get(f"lead/{destination}")["contacts"]) == 2
    assert close.get("activity/note", {"lead_id": destination})["data"][0]["note"] == "Hello"
    [event] = close.get("event", {"object_type": "lead", "action": "merged"})["data"]
    assert event["meta"] == {"merge_source_lead_id": source, "merge_destination_lead_id": destination}
    api.quirks.merged_id_resolves = True
    assert close.get(f"lead/{source}")["id"] == destination


def test_a_contacts_lists_are_replaced(api, close):
    [contact] = close.get(f"lead/{api.plant(ANA)}")["contacts"]
    close.put(f"contact/{contact['id']}", {"emails": [{"email": "ana@example.org"}]})
    assert (len(api.account.leads), api.records_for(ANA)) == (1, [])


def test_a_bad_value_fails_the_whole_create(api, close):
    api.account.define("lead", "cf_size", "choices", choices=["small"])
    assert close.get("custom_field_schema/lead")["fields"][0]["choices"] == ["small"]
    with pytest.raises(closeio_api.ValidationError) as refusal:
        close.post("lead", {"custom.cf_size": "huge", "custom.cf_unknown": "x"})
    assert set(refusal.value.field_errors) == {"custom.cf_size", "custom.cf_unknown"}
    assert status_of(close.post, "lead", {"contacts": [{"phones": [{"phone": "call me"}]}]}) == 400
    assert api.account.leads == {}
    api.quirks.bad_values_fail = False
    assert "custom.cf_size" not in close.post("lead", {"custom.cf_size": "huge"})


def test_an_opt_out_shows_on_the_contact_in_the_list_and_in_the_log(api, close):
    lead_id = api.plant(ANA)
    close.post("unsubscribe/email", {"email": ANA})
    assert close.get(f"lead/{lead_id}")["contacts"][0]["emails"][0]["is_unsubscribed"]
    assert close.get("unsubscribe/email")["data"][0]["email"] == ANA
    assert close.get("event", {"object_type": "unsubscribed_email"})["data"][0]["data"]["email"] == ANA


def test_events_come_newest_first_and_page_by_cursor(api, close):
    older, newer = api.plant(ANA), api.plant(ANA)
    first = close.get("event", {"_limit": 1})
    api.plant(ANA)
    second = close.get("event", {"_limit": 1, "_cursor": first["cursor_next"]})
    assert [page["data"][0]["lead_id"] for page in (first, second)] == [newer, older]
    assert second["cursor_next"] is None


@pytest.mark.parametrize("separator", ["; ", ", "])
def test_the_client_waits_out_a_429_by_its_headers(api, close, separator):
    api.quotas, api.quirks.rate_limit_separator = [(1, 1)], separator
    close.get("me")
    close.get("me")
    assert [call.status for call in api.calls] == [200, 429, 200]
    # The client falls back on two seconds when it cannot read the headers.
    assert api.calls[2].at - api.calls[1].at < 2


def test_a_refresh_revokes_the_old_refresh_token(api):
    oauth = api.oauth
    form = {"grant_type": "refresh_token", "refresh_token": oauth.refresh_token}
    form |= {"client_id": oauth.client_id, "client_secret": oauth.client_secret}
    granted, repeated = (requests.post(api.url + "/oauth2/token/", form).json() for _ in range(2))
    assert granted["refresh_token"] != form["refresh_token"]
    assert repeated == {"error": "invalid_grant"}
    assert requests.get(api.base_url + "/me/", headers={"Authorization": "Bearer " + granted["access_token"]}).ok
