"""Driven by `slack_sdk`, Slack's own client."""

import pytest
from slack_sdk.http_retry import RateLimitErrorRetryHandler
from slack_sdk.webhook import WebhookClient

from forebay.rehearsal.vendors.slack import SlackApi


@pytest.fixture
def api(serve):
    return serve(SlackApi())


@pytest.fixture
def hook(api):
    return WebhookClient(api.webhook_url)


def test_a_message_is_answered_with_a_bare_ok(api, hook):
    reply = hook.send(text="New lead: Ana@example.com.")
    hook.send(text="New leads: joana@example.com, ana@example.com.au")
    assert (reply.status_code, reply.body) == (200, "ok")
    assert api.records_for("ana@example.com") == [{"text": "New lead: Ana@example.com."}]


def test_only_unescaped_markup_pings_a_channel(api, hook):
    hook.send(text="&lt;!channel&gt;")
    assert (len(api.messages), api.mentions_and_links) == (1, [])
    hook.send(text="<!here> <!channel>")
    assert sorted(api.mentions_and_links) == ["<!channel>", "<!here>"]


@pytest.mark.parametrize(
    ("message", "error"),
    [
        ({"text": ""}, "no_text"),
        ({"text": 1}, "invalid_payload"),
    ],
)
def test_a_bad_message_is_refused_in_plain_text(api, hook, message, error):
    reply = hook.send_dict(message)
    assert (reply.status_code, reply.body, api.messages) == (400, error, [])


def test_a_dead_hook_says_why(api, hook):
    assert WebhookClient(api.webhook_url + "x").send(text="Hello").body == "no_service"
    api.quirks.dead_hook = (410, "channel_is_archived")
    assert hook.send(text="Hello").status_code == 410


def test_the_client_waits_out_a_429(api, hook):
    api.quotas = [(1, 1)]
    hook.retry_handlers.append(RateLimitErrorRetryHandler())
    hook.send(text="One")
    hook.send(text="Two")
    assert [call.status for call in api.calls] == [200, 429, 200]
