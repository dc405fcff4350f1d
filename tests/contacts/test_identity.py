"""Who a submission is from, however the address or number was named, typed or pasted."""

import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from forebay.config.forms import Form
from forebay.config.limits import Limits
from forebay.contacts.identity import identities, with_current_person, without_identities
from forebay.intake.entries import make_entry
from forebay.model.addresses import address_in, with_ascii_domain
from forebay.model.contacts import person_of
from forebay.model.phones import phone_in
from forebay.model.states import Lane
from forebay.model.submissions import Submission

CY = "cy@example.com"


def entry(pairs, **form):
    return make_entry("f", Form(destinations="d", public=True, **form), Limits(), pairs, key=None, lane=Lane.LIVE)


@pytest.mark.parametrize(
    "pasted",
    [
        *("{},", " {};\n", "{}.", "<{}>", "Cy Young <{}>", '"Young, Cy" <{}>,', "mailto:{}", "MAILTO:{}?subject=Hi"),
        *("{0} <{0}>", "{0}<mailto:{0}>", "'{}'", '"{}"', "({})", "\u200b{}\u200e", "\ufeff{}\u00a0", "\u202a{}\u202c"),
        "cy\uff20example\uff0ecom",
    ],
)
def test_an_address_as_people_paste_it(pasted):
    assert address_in(pasted.format(CY)) == CY


@pytest.mark.parametrize(
    "text", ["write to cy@example.com", "a@example.com, b@example.com", "a@example.com <b@example.com>", "@cy", "", 5]
)
def test_what_is_not_one_address(text):
    assert address_in(text) is None


def test_the_spellings_of_a_domain_are_one_person():
    spellings = ["Ann@Straße.example.com", "ann@xn--strae-oqa.example.com", "ANN@XN--STRAE-OQA.example.com"]
    assert set(map(person_of, spellings)) == {"ann@xn--strae-oqa.example.com"} != {person_of("ann@strasse.example.com")}
    assert person_of("a@mu\u0308nchen.example") == person_of("a@münchen.example") == "a@xn--mnchen-3ya.example"
    assert with_ascii_domain("Ann@straße.example.com") == "Ann@xn--strae-oqa.example.com"


@settings(derandomize=True)
@given(st.text(st.characters(codec="utf-8") | st.sampled_from("@@<>.+ 0123456789xn-ß"), max_size=30))
def test_reading_a_value_twice_changes_nothing(text):
    if address := address_in(text):
        assert person_of(person_of(address)) == person_of(address)
    if phone := phone_in(text, "GB"):
        assert phone_in(phone, None) == phone


@pytest.mark.parametrize(
    ("pairs", "expected"),
    [
        ([("email", ""), ("email", CY)], CY),
        ([("email[]", CY)], CY),
        ([("business_email", CY + ",")], CY),
        ([("field_7", CY)], CY),
        ([("friend_email", "bo@example.com"), ("business_email", CY)], CY),
        ([("q2", "bo@example.com"), ("Your E-Mail Address", CY)], CY),
        ([("email", ""), ("other_email", "bo@example.com")], None),
        ([("_cc", "bo@example.com"), ("message", f"ask {CY}")], None),
        *(
            ([(name, "bo@example.com"), ("q1", CY)], CY)
            for name in ("emailTo", "_to", "sendto", "CCEmail", "friendemail")
        ),
        *(([("q1", "bo@example.com"), (name, CY)], CY) for name in ("txtEmail", "Preferred Email", "メールアドレス")),
        ([("q1", "bo@example.com"), ("Correo electrónico", CY)], CY),
        ([("email_to_send_the_guide_to", CY)], CY),
        ([("Your email, for your friend's reply", CY), ("Your friend's email", "bo@example.com")], CY),
        ([("mailing_address", "1 High St"), ("Mail address", "2 Low St"), ("q1", CY)], CY),
        ([("email_updates", "yes"), ("q1", CY)], CY),
        ([("billing_email", "bo@example.com"), ("work_email", CY)], CY),
        ([("E-mail 1 - Value", f"{CY} ::: cy2@example.com"), ("E-mail 2 - Value", "cy3@example.com")], CY),
        ([("q1", CY), ("q2", CY.upper())], CY),
    ],
)
def test_the_persons_address(pairs, expected):
    assert entry(pairs).email == expected


@pytest.mark.parametrize(
    ("pairs", "form", "expected"),
    [
        ([("phone", ""), ("phone", "020 7946 0958")], {"country": "gb"}, "+442079460958"),
        ([("Mobile", "+44 (0)20 7946-0958 ext. 12")], {}, "+442079460958"),
        ([("tel", "0044 20 7946 0958")], {}, "+442079460958"),
        ([("phoneNumber", 2025550143)], {"country": "US"}, "+12025550143"),
        ([("q3", "+1 (202) 555-0143")], {}, "+12025550143"),
        ([("q3", "202.555.0143")], {"country": "US", "phone_field": "q3"}, "+12025550143"),
        ([("phone", "020 7946 0958")], {}, None),
        ([("phone", "555-0143")], {"country": "US"}, None),
        ([("order", "2025550143"), ("fax", "+12025550143"), ("hotel", "2025550143")], {"country": "US"}, None),
        ([("callback", "2027-01-31")], {"country": "DE"}, None),
        *(
            ([(name, "02079460958")], {"country": "GB"}, "+442079460958")
            for name in (
                *("Celular", "Portable", "Rufnummer", "電話番号", "お電話番号", "Телефон", "Contact Number", "telnr"),
                *("Téléphone", "what_is_your_preferred_phone_number?", "Best phone to reach you", "전화번호"),
            )
        ),
        ([("q3", "020 7946 0958")], {"country": "GB"}, "+442079460958"),
        ([("q3", "02079460958"), ("q4", "0207-9460-958"), ("automobile", "02079460958")], {"country": "GB"}, None),
        ([("Assistant's Phone", "+442079460111"), ("Business Phone", "+442079460958")], {}, "+442079460958"),
        ([("Company Main Phone", "+442079460111"), ("Mobile Phone", "+442079460958")], {}, "+442079460958"),
    ],
)
def test_the_persons_number(pairs, form, expected):
    assert entry(pairs, **form).phone == expected


@pytest.mark.parametrize(
    ("pairs", "undecided"),
    [
        ([("q1", CY), ("q2", "bo@example.com")], ("email",)),
        ([("billing_email", CY), ("shipping_email", "bo@example.com")], ("email",)),
        ([("attendees", f"{CY}, bo@example.com")], ("email",)),
        ([("billing_phone", "+442079460958"), ("shipping_phone", "+442079460959")], ("phone",)),
    ],
)
def test_no_value_is_chosen_from_equally_likely_ones(pairs, undecided):
    made = entry(pairs)
    assert (made.email, made.phone, made.undecided, len(made.identities)) == (None, None, undecided, 2)


def test_a_declared_type_decides_unless_the_name_points_to_someone_else():
    data = {"team_email": "bo@example.com", "q1": CY, "Your friend": "di@example.com", "q2": "02079460958"}
    declared = {"q1": "email", "Your friend": "email", "q2": "phone"}
    form = Form(destinations="d", public=True, country="GB")
    made = make_entry("f", form, Limits(), data.items(), key=None, lane=Lane.LIVE, declared=declared)
    assert (made.email, made.phone) == (CY, "+442079460958")
    stored = Submission.of(made, "id", None)
    assert with_current_person(stored, form) == stored


@pytest.mark.parametrize("names", [("txtEmail", "confirm_email"), ("email", "q1")])
def test_an_edit_of_the_persons_field_changes_the_person(names):
    stored = Submission.of(entry([(name, "bo@example.com") for name in names]), "id", None)
    edited = entry(zip(names, (CY, "bo@example.com"), strict=True)).data_json
    assert with_current_person(stored, Form(destinations="d", public=True), edited).email == CY


VALUES = st.sampled_from([CY, "bo@example.com", f"{CY}; di@example.com", "+442079460958", "", "hello", 7, None])
NAMES = st.sampled_from(["email", "work_email", "billing_email", "emailTo", "q1", "q2", "phone", "fax"]) | st.text()


@settings(derandomize=True, deadline=None)
@given(st.dictionaries(NAMES, VALUES | st.lists(VALUES) | st.dictionaries(NAMES, VALUES), min_size=1))
def test_blanking_an_address_removes_it_and_nothing_else(data):
    form = Form(destinations="d", public=True)
    blanked, removed = without_identities(data, form, CY.__eq__)
    assert sorted(identities(blanked, form)) == sorted(each for each in identities(data, form) if each != CY)
    assert bool(removed) == (CY in identities(data, form)) == (blanked != data)


def test_an_unknown_country_is_refused():
    with pytest.raises(ValueError, match="two-letter"):
        entry([], country="UK")


def test_a_usual_post_loads_neither_library():
    script = f"""
import sys
from {__name__} import entry, person_of
person_of(entry([("email", "Cy@example.com"), ("day", "2027-01-31"), ("seats", "40")]).email)
assert not {{"email_validator", "phonenumbers"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)
