"""What holds for each registered type of integration, with none but its required settings."""

import re
import shutil
from pathlib import Path

import pytest

import forebay
from tests.harness.site import SECRET_KEY, one_hook
from tests.harness.site import forebay as command

PACKAGE = Path(forebay.__file__).parent
REQUIRED = {
    "http": ('base_url = "https://api.example.com"', ""),
    "close": ('api_key = "s3cret"', ""),
    "hubspot": ('token = "s3cret"', ""),
    "salesforce": ('base_url = "https://acme.my.salesforce.com"\ntoken = "s3cret"', ""),
    "mailchimp": ('api_key = "s3cret-us6"', 'audience = "abc"\nconsent_field = "news"'),
    "smtp": ('host = "mail.example.com"', 'from = "a@example.com"\nto = "b@example.com"'),
    "slack": ('webhook_url = "https://hooks.slack.com/services/T0/B0/s3cret"', ""),
}


@pytest.mark.parametrize("kind", REQUIRED)
async def test_check_takes_each_type_with_its_defaults(tmp_path, kind):
    integration, destination = REQUIRED[kind]
    (tmp_path / "config.toml").write_text(f"""
        database.url = "postgresql://127.0.0.1/forebay"
        broker.url = "amqp://127.0.0.1/"
        security.secret_key = "{SECRET_KEY}"
        [integrations.it]
        type = "{kind}"
        {integration}
        [destinations.there]
        integration = "it"
        {destination}
    """)

    ran = await command("check", "--json", cwd=tmp_path)

    assert ran.code == 0, ran.err
    assert re.fullmatch(r"(https://)?[\w.]+\.com", ran.json()["runbook"]["integrations.it"]["endpoint"])
    assert "s3cret" not in ran.out


def test_no_code_outside_the_connectors_names_a_vendor():
    """`slack` is left out, since it is also the name of an alert channel's setting."""
    engine = [
        file for file in PACKAGE.rglob("*.py") if file.relative_to(PACKAGE).parts[0] not in ("connectors", "rehearsal")
    ]
    vendors = re.compile(r"hubspot|salesforce|mailchimp|['\"]close['\"]", re.IGNORECASE)
    assert len(engine) > 100
    assert [str(file.relative_to(PACKAGE)) for file in engine if vendors.search(file.read_text())] == []


async def test_the_recipe_for_a_connector_is_whole(site, api, tmp_path):
    package = shutil.copytree(PACKAGE, tmp_path / "installed/forebay")
    files = re.findall(
        r"```python\n# (\S+)\n(.*?)```", (Path(__file__).parents[2] / "CONTRIBUTING.md").read_text(), re.DOTALL
    )
    for name, code in files:
        (package / name).parent.mkdir(exist_ok=True)
        (package / name).write_text(code)
    registry = package / "connectors/registry.py"
    registry.write_text(registry.read_text().replace("TYPES = (\n", 'TYPES = (\n    "guestbook",\n'))
    site.variables = {"PYTHONPATH": str(package.parent)}
    await site.start(one_hook(api, destination='book = "fair"').replace('"http"', '"guestbook"'))

    assert (await site.outcome(await site.post({"email": "ana@example.com"})))["state"] == "delivered"
    assert [(call.path, call.json()) for call in api.calls] == [
        ("/entries", {"book": "fair", "guest": "ana@example.com"})
    ]
    assert len(files) == 3
