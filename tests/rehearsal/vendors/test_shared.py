"""What all the vendors' simulators have in common."""

import pytest
import requests

from forebay.rehearsal.vendors.close import CloseApi
from forebay.rehearsal.vendors.hubspot import HubSpotApi
from forebay.rehearsal.vendors.mailchimp import MailchimpApi
from forebay.rehearsal.vendors.salesforce import SalesforceApi

FIELDS = {
    CloseApi: "contact.custom.cf_source",
    HubSpotApi: "source",
    MailchimpApi: "SOURCE",
    SalesforceApi: "Source__c",
}
each_vendor = pytest.mark.parametrize("vendor", FIELDS)


@each_vendor
def test_records_can_be_planted_edited_and_removed(vendor):
    api, field = vendor(), FIELDS[vendor]
    api.add_field(field)
    record_id = api.plant("Ana@example.com", {field: "webinar"})
    [before] = api.records_for("ana@EXAMPLE.com")
    api.edit("ana@example.com", {field: "fair"})
    [after] = api.records_for("ana@example.com")
    assert (before["id"], before[field], after[field]) == (record_id, "webinar", "fair")
    api.remove("ANA@example.com")
    assert api.records_for("ana@example.com") == []


@each_vendor
@pytest.mark.parametrize("is_known", [True, False])
def test_an_opt_out_shows_in_any_letter_case(vendor, is_known):
    api = vendor()
    if is_known:
        api.plant("ana@example.com")
    assert not api.opted_out("ana@example.com")
    api.opt_out("ANA@example.com")
    assert api.opted_out("Ana@example.com")


@each_vendor
def test_a_call_without_credentials_gets_401(vendor, serve):
    assert requests.get(serve(vendor()).base_url + "/anything").status_code == 401


def test_clients_cannot_reach_a_server_that_the_test_has_not_allowed(serve, allowed_ports):
    api = serve(CloseApi())
    allowed_ports.clear()
    with pytest.raises(pytest.fail.Exception, match="not one of this test's simulators"):
        requests.get(api.url)
    assert api.calls == []
