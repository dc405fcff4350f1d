"""How an answer becomes a value of each type of field."""

from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from forebay.connectors.crm.fields import Field, Kind, as_held, convert
from forebay.model.typed_values import Unfit

OPTIONS = {"s": "Small", "l": "Large", "x": "Huge, or more"}
YES_NO, NUMBER, DATE, TIME = map(Field, (Kind.YES_NO, Kind.NUMBER, Kind.DATE, Kind.TIME))
ONE, SEVERAL = Field(Kind.CHOICE, OPTIONS), Field(Kind.CHOICES, OPTIONS)
HOME = {"addr1": "1 Main St", "city": "Salem", "state": "OR", "zip": "97301"}


@pytest.mark.parametrize(
    ("field", "answer", "written"),
    [
        (YES_NO, "on", True),
        (YES_NO, ["0", "1"], True),
        (YES_NO, "No", False),
        (YES_NO, False, False),
        (ONE, "LARGE", "l"),
        (ONE, ["s"], "s"),
        (Field(Kind.CHOICE, {"Y": "Yes", "N": "No"}), "on", "Y"),
        (Field(Kind.CHOICE, OPTIONS, is_open=True), "Tiny", "Tiny"),
        (SEVERAL, ["Large", "s"], ["s", "l"]),
        (SEVERAL, "l;s", ["s", "l"]),
        (SEVERAL, "Small, Large", ["s", "l"]),
        (SEVERAL, "Huge, or more", ["x"]),
        (NUMBER, "0", 0),
        (NUMBER, "-0.125", -0.125),
        (NUMBER, "1,5", 1.5),
        (NUMBER, "1,234,567", 1234567),
        (NUMBER, "1.234,50", 1234.5),
        (NUMBER, "1 000", 1000),
        (NUMBER, 1.234, 1.234),
        (DATE, "2027-03-04T23:30:00-08:00", "2027-03-04"),
        (DATE, "25/03/2027", "2027-03-25"),
        (DATE, "3/25/2027", "2027-03-25"),
        (DATE, "March 4th, 2027", "2027-03-04"),
        (TIME, "2027-03-04T23:30:00-08:00", "2027-03-05T07:30:00Z"),
        (Field(Kind.BIRTHDAY), "1990-03-04", "03/04"),
        (Field(Kind.ADDRESS), HOME | {"addr2": " "}, HOME),
    ],
)
def test_an_answer_takes_its_fields_type(field, answer, written):
    assert convert(answer, field) == (written, None)
    assert as_held(written, field) == written


@pytest.mark.parametrize(
    ("field", "answer"),
    [
        (YES_NO, "maybe"),
        (ONE, "Tiny"),
        (ONE, ["s", "l"]),
        (Field(Kind.CHOICE, {"a": "Same", "b": "Same"}), "Same"),
        (Field(Kind.CHOICE, {"0": "None", "1": "One"}), "yes"),
        (SEVERAL, ["Tiny"]),
        *((NUMBER, each) for each in ("1,000", "1.500", "10-20", "5k", "nan", "1e999", "9" * 5000, "1,2,3", True)),
        (Field(Kind.INTEGER), "1.5"),
        *((DATE, each) for each in ("03/04/2027", "25/03/27", "2027-02-30", "soon", "2027")),
        (TIME, "2027-03-04T09:00"),
        (Field(Kind.BIRTHDAY), "03/04"),
        (Field(Kind.EXACT_TEXT, length=5), "https://example.com"),
        (Field(Kind.ADDRESS), {"city": "Salem"}),
        (Field(Kind.ADDRESS), "1 Main St, Salem"),
    ],
    ids=lambda each: str(getattr(each, "kind", each))[:20],
)
def test_what_does_not_fit_or_could_be_read_two_ways_is_refused(field, answer):
    with pytest.raises(Unfit):
        convert(answer, field)


def test_part_of_an_answer_comes_with_the_reason():
    assert convert("a😀😀", Field(length=4)) == ("a😀", "cut to 4 characters")
    assert convert("ééé", Field(length=5, counts_bytes=True)) == ("éé", "cut to 5 bytes")
    assert convert(["s", "Tiny"], SEVERAL) == (["s"], "some answers are not among its choices")


@given(st.dates(date(1000, 1, 1)), st.sampled_from(["%d/%m/%Y", "%m/%d/%Y"]))
def test_a_date_is_never_read_the_wrong_way_round(day, layout):
    text, order = f"{day:{layout}}", "dmy" if layout.startswith("%d") else "mdy"

    assert convert(text, DATE, order) == (day.isoformat(), None)
    if day.day > 12 or day.day == day.month:
        assert convert(text, DATE) == (day.isoformat(), None)
    else:
        with pytest.raises(Unfit, match="either way round"):
            convert(text, DATE)


@given(st.integers(0, 10**10), st.sampled_from(["", ".5", ".25", ".125"]), st.sampled_from([",.", ".,", " ,", "'."]))
def test_a_number_is_read_as_it_was_meant_or_not_at_all(whole, fraction, marks):
    text = f"{whole:,}{fraction}".translate(str.maketrans(",.", marks))
    could_be_either = len(text) <= 7 and text[0] != "0" and text[-4:-3] in (",", ".")

    if could_be_either:
        with pytest.raises(Unfit):
            convert(text, NUMBER)
    else:
        assert convert(text, NUMBER) == (float(f"{whole}{fraction}"), None)


@given(st.sampled_from(Kind), st.text() | st.text("0123456789.,/-:T+Z ") | st.floats() | st.lists(st.text()))
def test_no_answer_crashes_a_conversion_or_is_quoted(kind, answer):
    try:
        _, reason = convert([answer, "Quixote"] if kind is Kind.CHOICES else answer, Field(kind, OPTIONS, length=8))
    except Unfit as unfit:
        reason = str(unfit)
    assert "Quixote" not in (reason or "")
