"""Who a submission is from, however the address or number was named, typed or pasted."""

import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from forebay.config.forms import Form
from forebay.config.limits import Limits
from forebay.intake.entries import make_entry
from forebay.model.addresses import address_in, with_ascii_domain
from forebay.model.contacts import person_of
from forebay.model.phones import phone_in
from forebay.model.states import Lane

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
    ],
)
def test_the_persons_number(pairs, form, expected):
    assert entry(pairs, **form).phone == expected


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
