"""What every CRM and audience must get right: the value, the person, and what may be overwritten."""

import asyncio
import time
from random import Random

import pytest
import tomli_w

from forebay.ledger.people.opt_outs import OptOuts
from forebay.rehearsal.vendors.salesforce.org import Field
from tests.connectors.vendors import CRMS, DIRECTORIES, form, next_second, simulate, start
from tests.harness.waiting import eventually

ANA = "ana@example.com"
SIZES, TOPICS = {"s": "Small", "l": "Large"}, ("News", "Events", "Offers")
PHONE_FIELDS = {"close": "contact.phone", "hubspot": "phone", "salesforce": "Phone", "mailchimp": "PHONE"}


def add_typed_fields(vendor):
    """Gives the account a field of each type, and returns its names for them."""
    api = vendor.api
    match vendor.kind:
        case "hubspot":
            api.portal.define("demo", "bool")
            api.portal.define("size", "enumeration", options=SIZES)
            api.portal.define("topics", "enumeration", options=TOPICS, field_type="checkbox")
            api.portal.define("start", "date")
            api.portal.define("seats", "number")
            name = str
        case "salesforce":
            api.org.define("Lead", Field("demo__c", "boolean"))
            api.org.define("Lead", Field("size__c", "picklist", picklist=SIZES))
            api.org.define("Lead", Field("topics__c", "multipicklist", picklist=TOPICS))
            api.org.define("Lead", Field("start__c", "date"))
            api.org.define("Lead", Field("seats__c", "double"))
            name = "{}__c".format
        case "close":
            api.account.define("lead", "cf_demo", "choices", choices=["Yes", "No"])
            api.account.define("lead", "cf_size", "choices", choices=list(SIZES.values()))
            api.account.define("lead", "cf_topics", "choices", choices=TOPICS, accepts_multiple_values=True)
            api.account.define("lead", "cf_start", "date")
            api.account.define("lead", "cf_seats", "number")
            name = "custom.cf_{}".format
        case "mailchimp":
            api.audience.define("DEMO", "radio", choices=["Yes", "No"])
            api.audience.define("SIZE", "dropdown", choices=list(SIZES.values()))
            api.audience.add_group("Topics", TOPICS)
            api.audience.define("START", "date")
            api.audience.define("SEATS", "number")

            def name(each):
                return "groups.Topics" if each == "topics" else each.upper()

    return {each: name(each) for each in ("demo", "size", "topics", "start", "seats")} | {"name": vendor.fields["name"]}


def tables(vendor, sources, destination=None):
    """Its usual tables, with these templates, by the vendor's names, as the only mapping."""
    fields = {name: source for name, source in sources.items() if not name.startswith("groups.")}
    groups = {name.removeprefix("groups."): sources[name] for name in sources.keys() - fields.keys()}
    table = {"integration": vendor.kind, "backoff": "100ms", "fields": fields}
    if vendor.kind == "mailchimp":
        table |= {"audience": vendor.api.audience.id, "consent_waived": True, "groups": groups}
    integration = "" if destination else vendor.tables().partition("[destinations.")[0]
    return integration + "\n" + tomli_w.dumps({"destinations": {destination or vendor.kind: table}})


async def start_typed(site, stack):
    vendors = [await simulate(stack, kind) for kind in DIRECTORIES]
    for vendor in vendors:
        vendor.typed = add_typed_fields(vendor)
    mapped = (tables(each, {to: f"{{{{ data.{name} }}}}" for name, to in each.typed.items()}) for each in vendors)
    await site.start(form(*DIRECTORIES) + "".join(mapped))
    return vendors


def meaning(vendor, email):
    """What the person's record says, in the form's own terms."""
    [record] = vendor.api.records_for(email)
    held = {name: record.get("groups" if to.startswith("groups.") else to) for name, to in vendor.typed.items()}
    readers = {
        "demo": {"true": True, "Yes": True, True: True, "false": False, "No": False, False: False}.__getitem__,
        "size": lambda value: SIZES.get(value, value),
        "topics": lambda value: set(value.split(";") if isinstance(value, str) else value),
        "seats": float,
    }
    said = {name: readers.get(name, str)(value) for name, value in held.items() if value not in (None, "", [])}
    return {"demo": False} | said  # a Salesforce checkbox is never empty


async def deliveries(site, submission_id):
    await site.settled()
    listed = (await site.get(f"/v1/submissions/{submission_id}"))["deliveries"]
    return {each["destination"]: each for each in listed}


async def test_each_answer_takes_its_fields_type_or_is_named_as_left_out(site, stack):
    vendors = await start_typed(site, stack)
    ticked = [("topics", "news"), ("topics", "Offers"), ("demo", "0"), ("demo", "on")]
    answers = [("email", ANA), ("size", "large"), ("start", "25/03/2027"), ("seats", "1,200.5"), *ticked]
    meant = {"demo": True, "size": "Large", "topics": {"News", "Offers"}, "start": "2027-03-25", "seats": 1200.5}

    fitting = await deliveries(site, await site.post(answers))
    odd = {"demo": "Quixote", "size": "Quixote", "topics": "Quixote", "start": "03/04/2027", "seats": "1,000"}
    unfit = await deliveries(site, await site.post({"email": ANA, "name": "x" * 70_000}))
    await next_second()
    refused = await deliveries(site, await site.post({"email": ANA} | odd))

    longest = {"close": 70_000, "hubspot": 65_536, "salesforce": 40, "mailchimp": 255}
    for vendor in vendors:
        kind = vendor.kind
        assert meaning(vendor, ANA) == meant | {"name": "x" * longest[kind]}, kind
        assert not fitting[kind]["left_out"]
        assert list(unfit[kind]["left_out"] or ()) == ([] if kind == "close" else [vendor.typed["name"]])
        assert (refused[kind]["state"], set(refused[kind]["left_out"])) == (
            "delivered",
            set(map(vendor.typed.get, odd)),
        )
        assert all(call.status < 400 for call in vendor.writes)
    assert "Quixote" not in site.dump().decode() + site.instances[0].log()


async def test_whatever_is_answered_nothing_is_made_up_or_cleared_and_no_lead_dies(site, stack):
    vendors, chance = await start_typed(site, stack), Random(13)
    # Each answer with what it means. One that means nothing must leave the field as it was.
    nothing = [(each, None) for each in (None, "", " ", "\u200b", [], ["", ""])]
    junk = [(each, None) for each in ("n/a", "'; \\ <b>{{ id }}", "\U0001f600", {"a": 1}, "x" * 300)]
    pools = {
        "name": [("Zoë", "Zoë"), (["", "Bo"], "Bo"), (["A", "B"], "A, B"), (7, "7"), ("a;\"'\\&<", "a;\"'\\&<")],
        "demo": [("on", True), (["0", "1"], True), (False, False), ("no", False), *junk],
        "size": [("small", "Small"), (["Large"], "Large"), (["", "Large"], "Large"), (["Small", "Large"], None), *junk],
        "topics": [
            ("News", {"News"}),
            (["Offers", "", "events"], {"Offers", "Events"}),
            (["x", "News"], {"News"}),
            *junk,
        ],
        "start": [("2027-03-04", "2027-03-04"), ("4 May 2027", "2027-05-04"), ("03/04/2027", None), (5, None), *junk],
        "seats": [("40", 40), (0, 0), (2.5, 2.5), (["", "3"], 3), ("1,000", None), (["1", "2"], None), *junk],
    }
    people = {f"person{n}@example.com": {"demo": False} for n in range(25)}
    all_topics = {email: set() for email in people}

    for _ in range(3):
        items = []
        for email, meant in people.items():
            drawn = {name: chance.choice(pool + nothing) for name, pool in pools.items() if chance.random() < 0.9}
            items.append({"data": {"email": email} | {name: answer for name, (answer, _) in drawn.items()}})
            meant |= {name: value for name, (_, value) in drawn.items() if value is not None}
            all_topics[email] |= meant.get("topics", set())
        await site.batch(items)
        assert (await site.settled()).keys() == {"delivered"}

        for vendor in vendors:
            for email, meant in people.items():
                added = {"topics": all_topics[email]} if vendor.kind == "mailchimp" and all_topics[email] else {}
                assert meaning(vendor, email) == meant | added, (vendor.kind, email)


async def test_a_changed_account_is_noticed_and_odd_answers_spend_no_quota(site, stack):
    close, hubspot, salesforce, mailchimp = vendors = await start_typed(site, stack)
    await site.post({"email": "first@example.com"})
    await site.settled()
    close.api.account.define("lead", "cf_size", "choices", choices=["Tiny"])
    hubspot.api.portal.define("size", "enumeration", options=["Tiny"])
    salesforce.api.org.define("Lead", Field("size__c", "picklist", picklist=["Tiny"]))
    mailchimp.api.audience.define("SIZE", "dropdown", choices=["Tiny"])

    gone = await deliveries(site, await site.post({"email": "bo@example.com", "name": "Bo", "size": "Small"}))
    await site.post({"email": ANA, "size": "tiny"})
    began = time.monotonic()
    await site.batch([{"data": {"email": f"lead{n}@example.com", "size": f"Odd {n}"}} for n in range(100)])

    assert await site.settled() == {"delivered": 103 * len(DIRECTORIES)}
    for vendor in vendors:
        assert list(gone[vendor.kind]["left_out"]) == [vendor.typed["size"]]
        assert (meaning(vendor, "bo@example.com")["name"], meaning(vendor, ANA)["size"]) == ("Bo", "Tiny")
        schema = ("/custom_field_schema/lead/", "/properties/2026-09/contacts", "/Lead/describe/", "/merge-fields")
        fetches = [call for call in vendor.api.calls if call.route.endswith(schema)]
        assert 2 <= len(fetches) <= 4 + (time.monotonic() - began)


async def test_a_field_that_does_not_exist_holds_even_one_lead_until_it_does(site, stack):
    vendors = [await simulate(stack, kind) for kind in DIRECTORIES]
    new = dict(zip(DIRECTORIES, ("custom.cf_new", "new", "New__c", "NEW"), strict=True))
    mapped = (
        each.tables(destination="max_attempts = 1").replace(each.fields["source"], new[each.kind]) for each in vendors
    )
    await site.start(form(*DIRECTORIES) + "".join(mapped))
    submission = await site.post({"email": ANA, "source": "advert"})

    async def each_has_named_it():
        shown = (await site.cli("show", submission)).out
        return all(f"{name} is missing" in shown for name in new.values())

    await eventually(each_has_named_it)
    for vendor in vendors:
        assert not vendor.writes
        vendor.api.add_field(new[vendor.kind])

    assert await site.settled() == {"delivered": len(DIRECTORIES)}
    assert all(vendor.api.records_for(ANA)[0][new[vendor.kind]] == "advert" for vendor in vendors)


@pytest.mark.slow
async def test_an_edit_made_while_a_lead_waited_stays_and_ordinary_updates_go_on(site, stack):
    vendors = await start(site, stack, DIRECTORIES)
    await site.post({"email": ANA, "name": "Annie", "title": "Intern"})
    for vendor in vendors:
        vendor.plant("bo@example.com", name="Old", title="Old")
        vendor.plant("cy@example.com", name="Old", title="Old")
    await site.settled()
    await asyncio.gather(*(site.cli("pause", kind) for kind in DIRECTORIES))
    await next_second()

    corrected = await site.post({"email": ANA, "name": "Anna", "title": "Buyer"})
    await site.post({"email": "bo@example.com", "name": "Bo"})
    await site.post({"email": "bo@example.com", "name": "Bob", "title": "Chief"})
    await site.post({"email": "cy@example.com", "name": "Cyy", "source": "advert"})
    for vendor in vendors:
        vendor.edit(ANA, name="Corrected by sales")
        vendor.edit("cy@example.com", name="Corrected by sales")
    await next_second()
    await site.post({"email": "cy@example.com", "name": "Cy"})
    await asyncio.gather(*(site.cli("resume", kind) for kind in DIRECTORIES))

    ended = await deliveries(site, corrected)
    for vendor in vendors:
        assert vendor.held(ANA) == {"name": "Corrected by sales", "title": "Buyer"}, vendor.kind
        assert ended[vendor.kind]["kept"] == [vendor.fields["name"]]
        assert vendor.held("bo@example.com") == {"name": "Bob", "title": "Chief"}, vendor.kind
        assert vendor.held("cy@example.com") == {"name": "Cy", "title": "Old", "source": "advert"}, vendor.kind


@pytest.mark.slow
async def test_an_import_fills_only_empty_fields_unless_told_to_overwrite(site, stack, tmp_path):
    vendors = await start(site, stack, DIRECTORIES)
    for vendor in vendors:
        vendor.plant(ANA, name="Today's")
    rows = tmp_path / "last-year.csv"
    await next_second()
    await site.batch([{"data": {"email": "bo@example.com", "name": "Bo"}, "delay": "4s"}])  # the import overtakes it

    rows.write_text(f"email,name,title\n{ANA},Old,Intern\nbo@example.com,Old,Intern\n")
    await site.cli("import", rows, "--form", "contact")
    assert await site.settled() == {"delivered": 3 * len(DIRECTORIES)}
    assert [vendor.held("bo@example.com")["name"] for vendor in vendors] == ["Bo"] * len(vendors)
    assert [vendor.held(ANA) for vendor in vendors] == [{"name": "Today's", "title": "Intern"}] * len(vendors)
    [imported] = (await site.cli("export-person", ANA)).json()["submissions"]
    for vendor in vendors:
        assert (await site.delivery(imported["id"], vendor.kind))["kept"] == [vendor.fields["name"]]

    rows.write_text(f"email,name\n{ANA},Ana\n")
    await site.cli("import", rows, "--form", "contact", "--overwrite")
    await site.settled()
    assert [vendor.held(ANA)["name"] for vendor in vendors] == ["Ana"] * len(vendors)


async def test_one_destinations_write_is_no_edit_to_another(site, stack):
    vendors = [await simulate(stack, kind) for kind in DIRECTORIES]
    text = form(*DIRECTORIES, *(f"{kind}2" for kind in DIRECTORIES))
    for vendor in vendors:
        vendor.plant(ANA, name="Old", title="Old")
        text += tables(vendor, {vendor.fields["name"]: "{{ data.name }}"})
        text += tables(vendor, {vendor.fields["title"]: "{{ data.title }}"}, f"{vendor.kind}2")
    await site.start(text)
    await next_second()

    await site.post({"email": ANA, "name": "Ana", "title": "Buyer"})

    await site.settled()
    assert [vendor.held(ANA) for vendor in vendors] == [{"name": "Ana", "title": "Buyer"}] * len(vendors)


async def test_a_polled_opt_out_is_honoured_but_passed_on_only_where_forebay_brought_the_person(site, stack):
    *crms, mailchimp = vendors = [await simulate(stack, kind) for kind in DIRECTORIES]
    strangers = {vendor.kind: f"{vendor.kind}@example.com" for vendor in vendors}
    for crm in crms:
        crm.api.plant(strangers[crm.kind])
        crm.api.opt_out(strangers[crm.kind])
        mailchimp.plant(strangers[crm.kind])
    mailchimp.api.opt_out(strangers["mailchimp"])
    polling = 'poll_opt_outs = "300ms"'
    text = form(*DIRECTORIES) + "".join(vendor.tables(integration=polling) for vendor in vendors)
    daemon = await site.start(text)
    await site.post({"email": ANA})
    await site.settled()
    crms[0].api.opt_out(ANA)

    opt_outs = OptOuts(await site.ledger())
    for email in strangers.values():

        async def is_honoured(email=email):
            return (await opt_outs.status(email)).opted_out

        await eventually(is_honoured)
    await eventually(lambda: all(vendor.api.opted_out(ANA) for vendor in vendors))
    await site.settled()
    assert not any(mailchimp.api.opted_out(strangers[crm.kind]) for crm in crms)

    await daemon.stop()
    await site.start(text.replace(polling, f"{polling}\nspread_opt_outs = true"))
    mailchimp.plant("later@example.com")
    crms[0].api.opt_out("later@example.com")
    await eventually(lambda: mailchimp.api.opted_out("later@example.com"))


async def test_a_person_with_only_a_number_is_found_by_it_where_the_vendor_can(site, stack):
    *crms, _ = vendors = [await simulate(stack, kind) for kind in DIRECTORIES]
    mapped = (
        tables(each, {each.fields["name"]: "{{ data.name }}", PHONE_FIELDS[each.kind]: "{{ data.phone }}"})
        for each in vendors
    )
    await site.start(form(*DIRECTORIES) + 'country = "GB"\n' + "".join(mapped))
    for crm in crms:
        for name, number in (("ana", "+44 20 7946 0001"), ("bo", "+442079460002"), ("cy", "+442079460002")):
            phone = {"contact.phones": [{"phone": number}]} if crm.kind == "close" else {PHONE_FIELDS[crm.kind]: number}
            crm.api.plant(f"{name}@example.com", phone)

    known = await deliveries(site, await site.post({"phone": "020 7946 0001", "name": "Ana"}))
    await site.post({"phone": "020 7946 0002", "name": "At the switchboard"})
    for crm in crms[:2]:
        crm.api.quirks.search_lag = 0
    await site.settled()
    for crm in crms[:2]:
        crm.api.quirks.search_lag = 60
    for number, name in (("020 7946 0003", "D"), ("+44 (0)20 7946 0003", "Di")):
        await site.post({"phone": number, "name": name})

    assert await site.settled() == {"delivered": 4 * len(CRMS), "dead": 4}
    assert known["mailchimp"]["reason"] == "rejected"
    assert "knows people by nothing else" in (await site.cli("dead")).out
    close, hubspot, salesforce = (crm.api for crm in crms)
    unaddressed = [
        [(each["name"], each["phones"][0]["phone"]) for each in close.account.contacts.values() if not each["emails"]],
        [(each["firstname"], each["phone"]) for each in hubspot.portal.contacts.values() if "email" not in each],
        [(each["FirstName"], each["Phone"]) for each in salesforce.org.records["Lead"].values() if "Email" not in each],
    ]
    assert unaddressed == [[("At the switchboard", "+442079460002"), ("Di", "+442079460003")]] * len(CRMS)
    for crm in crms:
        assert [crm.held(f"{name}@example.com") for name in ("ana", "bo", "cy")] == [{"name": "Ana"}, {}, {}]


async def test_check_live_names_each_fault_of_a_mapping(site, stack):
    close, hubspot, salesforce, mailchimp = vendors = [await simulate(stack, kind) for kind in DIRECTORIES]
    text = form(*DIRECTORIES)
    close.api.account.define("lead", "cf_needed", required=True)
    hubspot.api.portal.define("secret", hidden=True)
    salesforce.api.org.define("Lead", Field("Needed__c", required=True))
    salesforce.api.org.hide("Lead", "Title")
    salesforce.api.org.hide("Contact", "HasOptedOutOfEmail")
    mailchimp.api.audience.define("NEEDED", required=True)
    own = {
        "close": ["custom.cf_typo"],
        "hubspot": ["typo", "secret", "createdate"],
        "salesforce": ["Title", "CreatedDate"],
        "mailchimp": ["TYPO", "ADDRESS.city", "groups.Typo"],
    }
    for vendor in vendors:
        typed = vendor.typed = add_typed_fields(vendor)
        sources = {"size": "Tiny", "seats": "{{ data.seats }} seats", "start": "{{ email }}", "demo": True}
        mapping = {to: sources.get(name, "{{ data.x }}") for name, to in typed.items()}
        text += tables(vendor, mapping | dict.fromkeys(own[vendor.kind], "{{ data.x }}"))
    site.prepare(text)

    checks = (await site.cli("check", "--live", "--json", code=1)).json()["checks"]

    missing = "is missing, or hidden from this user"
    expected = {
        "close": [f"custom.cf_typo {missing}", "custom.cf_needed is required, but not mapped"],
        "hubspot": [f"typo {missing}", "secret is hidden", "createdate is read-only"],
        "salesforce": [
            f"Title {missing}",
            "CreatedDate is read-only",
            "Needed__c is required, but not mapped",
            "HasOptedOutOfEmail is hidden or read-only on Contact",
        ],
        "mailchimp": [
            f"TYPO {missing}",
            f"groups.Typo {missing}",
            "ADDRESS takes a postal address: map ADDRESS.addr1, ADDRESS.state, ADDRESS.zip",
            "NEEDED is required, but not mapped",
        ],
    }
    named = {check["name"].partition(":")[0]: set(check["detail"].split("; ")) for check in checks if not check["ok"]}
    for vendor in vendors:
        types = {"size": "one choice", "seats": "a number", "start": "a date"}
        unfit = [f"{vendor.typed[name]} takes {kind}, which its mapping does not give" for name, kind in types.items()]
        assert named[vendor.kind] == {*expected[vendor.kind], *unfit}
