"""What each release left behind works in the present code."""

import re

import pytest

from tests.harness.site import forebay
from tests.upgrade import snapshot
from tests.upgrade.release import RELEASES
from tests.upgrade.scenario import Scenario

pytestmark = pytest.mark.parametrize("released", RELEASES, ids=str)

CONFIGURATIONS = ("contact-form", "nightly-clean-up", "demo", "init")
VARIABLES = {
    "FOREBAY_LISTEN": "127.0.0.1:8080",
    "FOREBAY_ADMIN_LISTEN": "127.0.0.1:8081",
    "FOREBAY_DATABASE_URL": "postgresql://forebay@db.test/forebay",
    "FOREBAY_BROKER_URL": "amqp://broker.test/",
    "CLOSE_URL": "https://close.test",
    "MAILCHIMP_URL": "https://mailchimp.test",
    "MAILCHIMP_API_KEY": "0123456789abcdef-us6",
    "MAILCHIMP_AUDIENCE": "a1b2c3d4e5",
    "SMTP_PORT": "2525",
}


@pytest.mark.slow
async def test_the_releases_store_and_queues_open_whole(site, stack, released):
    notes = await snapshot.restore(site, released)
    await (await Scenario.start(stack, released)).verify(site, notes)


@pytest.mark.parametrize("name", CONFIGURATIONS)
async def test_the_releases_configurations_pass_check(released, name):
    path = released.files / "configurations" / f"{name}.toml"
    secrets = {each: f"a long enough secret for {each}" for each in re.findall(r"\$\{(\w+)\}", path.read_text())}

    ran = await forebay("check", "--json", "--config", path, env=secrets | VARIABLES)

    assert ran.code == 0, ran.err
    assert ran.json()["valid"]
    assert set(ran.json()["destinations"]) == set(re.findall(r"^\[destinations\.([\w-]+)]", path.read_text(), re.M))
