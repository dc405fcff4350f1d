"""No submission can make a template use unbounded memory or time."""

import resource
import tracemalloc

import pytest

from forebay.model.outcomes import Rejected
from forebay.templates import escaping
from forebay.templates.render import EVERY_FIELD, Condition, FieldMap
from tests.harness.site import one_hook
from tests.templates.test_templates import render, values

HOSTILE = {"n": "1000000000", "m": "3000", "text": "a b\n\t" * 20_000, "wide": "%1000000000s", "rows": ["r"] * 3000}
EXPRESSIONS = [
    *("'*' * n", "n * '*'", "[data.text] * m", "(data.text,) * m", "data.text.encode() * m", "10 ** n", "n ** m"),
    *("range(n) | list", "range(n) | sum", "'%*d' % (n, 1)", "'%.*f' | format(n, 1.0)", "data.wide % 'a'"),
    *("('%(a)s' * m) % {'a': data.text}", "'{:>{}}'.format('a', data.n)", "('{0}' * m).format(data.text)"),
    *("'{a:{w}}'.format_map({'a': 1, 'w': n})", "('{:{}}' | e).format('a', n)", "'a' | center(n)"),
    *("'a' | center(width=n)", "'a'.ljust(n)", "'a'.rjust(n)", "data.m.zfill(n)", "m.zfill(n)", "'a'.center(n)"),
    *("data.text.expandtabs(n)", "data.text | indent(m)", "data.text | indent(data.text)", "(1).to_bytes(n, 'big')"),
    *("data.text | replace('a', data.text)", "data.text.replace('', data.text)", "data.rows | join(data.text)"),
    *("data.text.join(data.rows)", "data.rows | batch(n, 'x')", "data.rows | slice(n)", "m | round(-n)"),
    *("data.text | wordwrap(1, wrapstring=data.text)", "data.text.translate({97: data.text})"),
    *("data.rows | map('center', 100000)", "dict.fromkeys(range(m), data.text)", "1.5 | round(n, 'ceil')"),
]
STATEMENTS = [
    "{% for a in range(m) %}{% for b in range(m) %}{% endfor %}{% endfor %}",
    "{% for a in data.rows %}{{ data.text }}{% endfor %}",
    "{% set all %}{% for a in data.rows %}" + "x" * 10_000 + "{% endfor %}{% endset %}",
    "{% for a in range(100000) if 'z' in data.text %}{% endfor %}",
    "{% for a in range(100000) if data.text | wordcount < 0 %}{% endfor %}",
    *(
        "{% set ns = namespace(x=start) %}{% for a in range(m) %}{% set ns.x = grown %}{% endfor %}{{ ns.x }}".replace(
            "start", start
        ).replace("grown", grown)
        for start, grown in (
            ("'a'", "ns.x ~ ns.x"),
            ("'a'", "ns.x + ns.x"),
            ("1", "[ns.x, ns.x]"),
            ("3", "ns.x * ns.x"),
        )
    ),
    "{% macro twice(k) %}{% if k %}{{ twice(k - 1) }}{{ twice(k - 1) }}{% endif %}{% endmacro %}{{ twice(60) }}",
]


def with_numbers(source):
    return "{% set n = data.n | int %}{% set m = data.m | int %}" + source


@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_an_operation_is_refused_before_it_allocates(expression):
    tracemalloc.start()
    try:
        with pytest.raises(Rejected, match="rendering limit"):
            render(with_numbers(f"{{{{ {expression} }}}}"), escaping.TEXT, **HOSTILE)
        assert tracemalloc.get_traced_memory()[1] < 40 << 20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("source", STATEMENTS, ids=range(len(STATEMENTS)))
def test_loops_and_macros_share_one_limit(source):
    with pytest.raises(Rejected, match="rendering limit"):
        render(with_numbers(source), escaping.MARKUP, **HOSTILE)


def test_conditions_and_crm_fields_have_the_limit_too():
    with pytest.raises(Rejected, match=r"when: .* rendering limit"):
        Condition("when", "'*' * (data.n | int)").holds(values(**HOSTILE))
    with pytest.raises(Rejected, match=r"fields\.f: .* rendering limit"):
        FieldMap("fields", {"f": "{{ '*' * (data.n | int) }}"}).render(values(**HOSTILE))


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("{{ '*' * (data.n | int) }} {{ 2 ** (data.n | int) }} {{ '-' * 2 }} {{ 1.5 * 2 }}", "*** 8 -- 3.0"),
        ("{{ '%03d%%' % (data.n | int) }} {{ '{:>{}}'.format('a', data.n) }} {{ data.n.zfill(2) }}", "003%   a 03"),
        ("{% for row in range(data.n | int) | batch(2, '-') %}{{ row | join }}|{% endfor %}", "01|2-|"),
        ("{% for a in 'x' %}{{ data.n.center(3, '.').replace('.', '_', 1) }}{% endfor %}", "_3."),
        ("{{ 'a\nb' | indent(2, first=true) | replace('a', 'c') }}{{ 1.234 | round(2) }}", "  c\n  b1.23"),
        ("{% for a, b in [(1, data.n)] %}{{ a ~ b }}{% endfor %}", "13"),
    ],
)
def test_the_same_operations_work_at_ordinary_sizes(source, text):
    assert render(source, escaping.TEXT, n="3") == text


def test_the_limit_grows_with_the_submission():
    large = {f"field{n}": "x" * 10_000 for n in range(1000)}
    assert len(render(EVERY_FIELD + "{{ data | tojson }}", escaping.TEXT, **large)) > 20_000_000


async def test_one_post_makes_one_dead_delivery_under_a_memory_cap(site, api):
    body = """body = { stars = "{{ '*' * (data.stars | int) }}" }"""
    daemon = await site.start(one_hook(api, destination=body))
    resource.prlimit(daemon.process.pid, resource.RLIMIT_DATA, (2 << 30, 2 << 30))

    for stars in ("1000000000", "9" * 30, "3"):
        await site.post({"stars": stars})

    assert await site.settled() == {"dead": 2, "delivered": 1}
    assert [call.json() for call in api.calls] == [{"stars": "***"}]
    assert "body.stars: the template exceeded the rendering limit" in (await site.cli("dead")).out
