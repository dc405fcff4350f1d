"""`quarantine_when`, and a wave of spam at a form with the rule that `forebay init` writes."""

import json
import tomllib
from collections import Counter

import pytest

from forebay.config.starter import write_starter
from tests.connectors.vendors import form, simulate
from tests.harness.receiver import assert_each_once
from tests.harness.site import forebay, one_hook
from tests.spam.posts import LINKS, bot_posts, real_posts


def starter_rule(tmp_path):
    write_starter(path := tmp_path / "starter.toml")
    return f"quarantine_when = {json.dumps(tomllib.loads(path.read_text())['forms']['contact']['quarantine_when'])}\n"


async def held(site, reason):
    return {row["id"] for row in (await site.cli("quarantine", "--reason", reason, "--json")).json()}


async def test_the_rule_holds_posts_webhooks_and_batch_items_and_whatever_it_cannot_judge(site, api):
    settings = """
        quarantine_when = "'http' in data.name or data.seats | int > 1000 or 'bad' in source.page"
        webhook = { sender = "generic", url_secret = "a-secret-in-the-address" }
    """
    instance = await site.start(one_hook(api, form=settings))
    real = await site.post({"name": "Ana", "seats": "5"})
    spam = {await site.post(each) for each in ({"name": "http://spam.example"}, {"seats": "lots"}, {"seats": "many"})}
    spam.add(await site.post({"name": "Bo"}, headers={"Referer": "https://bad.example/"}))
    spam.add((await site.batch([{"data": {"name": "http"}}]))["items"][0]["id"])
    webhook = f"{site.url}/f/contact/webhook?secret=a-secret-in-the-address"
    async with site.http.post(webhook, json={"name": "http"}) as reply:
        spam.add((await reply.json())["id"])

    assert (await site.settled(), await held(site, "rule")) == ({"delivered": 1}, spam)
    assert len(instance.events("quarantine_when cannot be evaluated; quarantining")) == 1
    await site.cli("release", "--all", "--reason", "rule")
    await site.settled()
    assert_each_once(api, {real, *spam})

    instance.config.write_text(instance.config.read_text().replace("'bad' in source.page", "name is spammy"))
    checked = await forebay("check", "--config", instance.config)
    assert checked.code == 2 and "quarantine_when" in checked.err


@pytest.mark.slow
async def test_500_bot_posts_among_50_real_ones(site, stack, tmp_path):
    hubspot, smtp = await simulate(stack, "hubspot"), await simulate(stack, "smtp")
    receipt = smtp.tables(destination='text = "Hi {{ data.name }}, you wrote: {{ data.message }}"')
    await site.start(form("hubspot", "smtp") + starter_rule(tmp_path) + hubspot.tables() + receipt)
    posts = [*bot_posts(), *(("real", each) for each in real_posts())]
    kinds = {await site.post(post): kind for kind, post in sorted(posts, key=lambda each: each[1]["email"][::-1])}
    await site.settled(120)

    by_rule = Counter(kinds[each] for each in await held(site, "rule"))
    assert by_rule == {"a link as the name": 150, "a list of links": 100, "a throw-away address": 75, "real": 2}
    mails = [each.message.get_content().lower() for each in smtp.api.messages]
    assert len(mails) == 550 - by_rule.total()
    assert not [text for text in mails for link in (*LINKS, "www.example.org") if link.lower() in text]

    report = (await site.cli("spam", "--when", "'backlinks' in data.message", "--json")).json()
    assert Counter(kinds[each] for each in await held(site, "spam")) == {
        "a pitch with one link": 75,
        "a pitch with no link": 50,
    }
    pitched = [post["email"] for kind, post in posts if "pitch" in kind]
    in_hubspot = {record["hs_object_id"] for email in pitched for record in hubspot.api.records_for(email)}
    assert {each["id"] for each in report["records"] if each["destination"] == "hubspot"} == in_hubspot
    assert len(in_hubspot) == 125

    await site.cli("release", "--all", "--reason", "spam")
    await site.settled()
    assert len(smtp.api.messages) == len(mails)
