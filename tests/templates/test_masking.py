"""A masked rendering takes the same branches as the real one, names each value's field, and shows no value."""

from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from forebay.model import exact_json
from forebay.model.submissions import Submission
from forebay.templates import escaping
from forebay.templates.masking import Mask
from forebay.templates.render import EVERY_FIELD, FieldMap, Template, Variables

DATA = {"name": "Ana Ruiz", "Team size": "300", "topics": ["a", "b"], "job": {"title": "Buyer"}, "blank": ""}


def masked(render, data=DATA):
    submission = Submission("the-id", "contact", datetime.now(UTC), "ana@example.com", exact_json.dumps(data))
    mask = Mask(submission)
    return mask.with_labels(render(Variables(submission, "key").masked_by(mask)))


@pytest.mark.parametrize(
    ("source", "shown"),
    [
        ("{{ data.name.split()[0] | upper }} {{ email }} {{ form }} {{ id }}", "‹data.name› ‹email› contact the-id"),
        ("{% if data.team_size | int > 200 %}large{% else %}small{% endif %}", "large"),
        ("{{ data['Team size'] }}/{{ data.job.title }}", "‹data['Team size']›/‹data.job.title›"),
        ("{{ data.blank or data.name }}|{{ data.absent or 'none' }}|{{ data.blank }}", "‹data.name›|none|"),
        ("{{ data.get('name') ~ email }}", "‹data.name, email›"),
        ("{% set first, last = data.name.split() %}{{ last }}", "‹data.name›"),
        ("{% for each in data.topics %}[{{ each }}]{% endfor %}", "[‹data.topics›][‹data.topics›]"),
        (EVERY_FIELD, "name: ‹data.name›\nTeam size: ‹data['Team size']›\ntopics: ‹data.topics›, ‹data.topics›\n"),
    ],
)
def test_each_value_names_its_field(source, shown):
    assert masked(Template("text", source, escaping.TEXT).render).startswith(shown)


def test_a_mapped_field_without_a_value_is_left_out():
    fields = FieldMap(
        "fields", {"a": "{{ {'x': 'y'}[data.name] }}", "b": "Hi {{ data.blank }}", "c": "{{ data.name }}"}
    )
    assert masked(fields.render) == {"c": "‹data.name›"}


INDIRECT = [
    "{{ data }} {{ posted | tojson }} {{ data.values() | list }} {{ data | dictsort }} {{ data[data.which] }}",
    "{% set id = data.x %}{{ id }}{% set a = id %}{% set b = a | reverse | join %}{{ b }}",
    "{% set ns = namespace(v='') %}{% for k in data %}{% set ns.v = data[k] %}{{ ns.v }}{% endfor %}{{ ns.v }}",
    "{% macro m(v) %}{{ v }}{{ varargs }}{{ kwargs }}{% endmacro %}{{ m(data.x, data.x, k=data.x) }}",
    "{% macro m() %}{{ caller(data.x) }}{% endmacro %}{% call(v) m() %}{{ v }}{% endcall %}",
    "{% with v = data.x %}{{ v }}{% endwith %}{% set block %}{{ data.x }}{% endset %}{{ block }}",
    "{% for v in [data.x, data.x] %}{{ loop.previtem }}{{ loop.cycle(v) }}{% endfor %}",
    "{% for v in [[data.x]] recursive %}{{ loop(v) if v is not string else v }}{% endfor %}",
    "{% filter replace('a', data.x) %}a{% endfilter %}",
    "{{ '%s' % data.x }}{{ '{}'.format(data.x) }}{{ [{data.x | string: 1}] }}{{ data.absent | default(data.x) }}",
    "{{ data.get('absent', data.x) }}{{ data.x.upper }}",
]


@given(st.sampled_from(INDIRECT), st.text("ΩΨΦ", min_size=1), st.sampled_from([escaping.TEXT, escaping.MARKUP]))
def test_no_route_through_a_template_shows_a_value(source, secret, landing):
    data = {"which": "x", "x": secret}
    template = Template("text", source, landing)
    clear = template.render(Variables(Submission("id", "f", datetime.now(UTC), None, exact_json.dumps(data)), "key"))
    assert secret in clear
    assert not set(masked(template.render, data)) & set("ΩΨΦωψφ")
