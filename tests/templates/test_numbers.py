"""Templates read numbers as CRMs do, and a value that a condition cannot read never drops a lead silently."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from forebay.model.outcomes import NeedsSetting
from forebay.model.typed_values import Unfit, number_in
from forebay.templates import escaping
from forebay.templates.render import Condition
from tests.harness.editing import reload
from tests.harness.site import one_hook
from tests.harness.waiting import eventually
from tests.templates.test_answers import field
from tests.templates.test_templates import render, values


@given(st.text("0123456789.,' -e", min_size=1, max_size=9))
def test_a_condition_reads_exactly_the_numbers_that_a_crm_does(text):
    try:
        number = number_in(text)
    except Unfit as unfit:
        if text.strip() and "large" not in str(unfit):
            with pytest.raises(NeedsSetting):
                Condition("when", "data.x | float > 0").holds(values(x=text))
    else:
        assert Condition("when", "data.x | float == data.y").holds(values(x=text, y=number))


@pytest.mark.parametrize(
    ("source", "posted", "text"),
    [
        *(("int", "1,500,000", "1500000"), ("int", "1 500", "1500"), ("float", "1.500,25", "1500.25")),
        *(("int(decimal='.')", "1,500", "1500"), ("float(decimal=',')", "1,500", "1.5"), ("float", "51.507", "51.507")),
        *(("int", "1" * 25, "1" * 25), ("int", "\u0664\u0660", "40"), ("float", "1e3", "1000.0"), ("int", "4.5", "4")),
        *(("int(0, 16)", "ff", "255"), ("round(1)", "2,26", "2.3"), ("int", "lots", ""), ("int(7)", "lots", "7")),
    ],
)
def test_numbers_as_people_write_them(source, posted, text):
    assert render(f"{{{{ data.x | {source} }}}}", escaping.TEXT, x=posted) == text


def test_an_ambiguous_number_is_never_written_as_a_guess():
    for source in ("{{ data.x | int }}", "{{ data.x | int(0) }}", "{{ data.x | float * 2 }}"):
        with pytest.raises(NeedsSetting, match=r"data\.x could be thousands or a fraction; write \w+\(decimal"):
            render(source, escaping.JSON, x="1,500")
    assert field("{{ data.x | int }}", x="1,500") == "1,500"  # the CRM's connector reports that it left this out


@pytest.mark.parametrize(
    ("when", "posted", "holds"),
    [
        *(("data.x | int > 200", each, None) for each in ("501-1000", "1,500", "1.500", "lots", ["5", "lots"])),
        *(("data.x | float > 200", "1.500", None), ("data.x | int(0) > 200", "1,500", None)),
        *(("not data.x | int > 200", "lots", None), ("data.x | int != 5", "lots", None)),
        *(("data.x | int * 2 > 200", "lots", None), ("data.x | sum > 200", ["5", "lots"], None)),
        *(("data.x | date > '2027'", "soon", None), ("data.x | int > 200 or data.y", "lots", None)),
        *(("data.x | int > 200", "", False), ("data.x | int(0) > 200", "lots", False)),
        *(("(data.x | int or 300) > 200", "lots", True), ("data.x | int | default(0) > 200", "lots", False)),
        *(("data.x | int > 200 or data.x", "lots", True), ("data.y and data.x | int > 200", "lots", False)),
        ("data.x.split('-')[0] | int(decimal='.') > 200", "1,001-5,000", True),
    ],
)
def test_a_condition_waits_only_if_an_unreadable_value_could_decide_it(when, posted, holds):
    condition = Condition("when", when)
    if holds is None:
        with pytest.raises(NeedsSetting, match=r"^when: data\.x .*; write"):
            condition.holds(values(x=posted))
    else:
        assert condition.holds(values(x=posted)) is holds


def test_a_wrong_decimal_mark_is_found_before_any_delivery():
    with pytest.raises(ValueError, match="when: decimal is"):
        Condition("when", "data.x | int(decimal='comma')")


async def test_an_unreadable_lead_waits_and_goes_once_the_condition_can_read_it(site, api):
    daemon = await site.start(one_hook(api, destination='when = "data.employees | int > 200"'))
    posted = ("1,500", "501-1000", "12", "2 500")
    ids = {employees: await site.post({"employees": employees}) for employees in posted}

    assert (await site.outcome(ids["12"]))["state"] == "suppressed"
    assert (await site.outcome(ids["2 500"]))["state"] == "delivered"
    for employees, advice in (("1,500", "int(decimal='.')"), ("501-1000", ".split('-')[0]")):

        async def names_the_fix(employees=employees, advice=advice):
            return advice in ((await site.delivery(ids[employees]))["waiting_for"] or "")

        await eventually(names_the_fix)

    fixed = "data.employees.split('-')[0] | int(decimal='.')"
    await reload(daemon, {"data.employees | int": fixed})

    assert await site.settled() == {"delivered": 3, "suppressed": 1}
    assert sorted(call.json()["data"]["employees"] for call in api.calls) == ["1,500", "2 500", "501-1000"]
