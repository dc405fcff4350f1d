"""What a template reads is decided from its parsed tree, never from its spelling."""

import pytest

from forebay.templates.inspection import as_template, is_constant, paths_read, paths_read_in, text_around_expressions


@pytest.mark.parametrize(
    ("source", "paths"),
    [
        ("{{ reply.json.status != 'reply.status' }}", {"reply.json.status"}),
        (
            "{{ reply['status'] }} {{ results.get('crm', data.other).id }}",
            {"reply.status", "results.crm.id", "data.other"},
        ),
        ("results.crm {# results.mail #}{% raw %}{{ results.slack }}{% endraw %}", set()),
        ("{{ data.results.crm }}", {"data.results.crm"}),
        ("{{ data.name.split(data.mark)[0] }}", {"data.name", "data.mark"}),
        ("{{ data[data.choice].city }}", {"data", "data.choice"}),
        ("{% if data['Your name'] | trim %}{{ email }}{% endif %}", {"data.Your name", "email"}),
        ("{{ unclosed", set()),
    ],
)
def test_the_paths_that_a_template_reads(source, paths):
    assert {".".join(path) for path in paths_read(source)} == paths


def test_settings_and_bare_expressions():
    assert paths_read_in({"a": ["{{ id }}", 3], "b": {"c": "{{ form }}"}}) == {("id",), ("form",)}
    for expression in ("data.x == {'a': {'b': 1}}", " {{ data.x }} "):
        assert paths_read(as_template(expression)) == {("data", "x")}


@pytest.mark.parametrize(
    ("source", "constant", "around"),
    [
        ('{"a": 1}', True, None),
        ("{{ data.n }} seats {{ '}}' }}", False, " seats "),
        ("{% if data.n %}many{% endif %}", False, None),
    ],
)
def test_a_templates_own_text(source, constant, around):
    assert (is_constant(source), text_around_expressions(source)) == (constant, around)
