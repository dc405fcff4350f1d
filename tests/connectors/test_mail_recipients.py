"""Who gets a message, and what its delivery says was left out."""

from datetime import UTC, datetime

import orjson
import pytest
from pydantic import ValidationError

from forebay.connectors.base import Delivery
from forebay.connectors.offline import NoVault
from forebay.connectors.smtp.connector import SmtpConnector
from forebay.connectors.smtp.settings import SmtpDestination, SmtpIntegration
from forebay.model.outcomes import Done, Failed, Forbidden, Rejected, Throttled, Unauthorized
from forebay.model.submissions import Submission, Upload
from forebay.rehearsal.vendors.smtp import SmtpServer, smtp_reply
from tests.connectors.vendors import PUBLIC_URL, form, simulate

ANA, SALES, BOSS = "ana@example.com", "sales@example.com", "boss@example.com"
UNKNOWN, NO_RELAY = smtp_reply(550, "5.1.1 User unknown"), smtp_reply(554, "5.7.1 Relay access denied")
LATER = smtp_reply(450, "4.1.2 Domain not found")
PASTED = [
    "cy@example.com,",
    "<cy@example.com>",
    "mailto:cy@example.com",
    "Cy <cy@example.com>;",
    " cy@example.com\u200b",
]


@pytest.fixture
async def server(stack):
    return await stack.enter_async_context(SmtpServer())


def destination(**settings):
    usual = {"from": "forms@example.com", "to": SALES, "purpose": "transactional"}
    return SmtpDestination(type="smtp", integration="mail", **usual | settings)


def prepare(server, data, uploads=(), tls="none", **settings):
    connector = SmtpConnector(SmtpIntegration(type="smtp", host=server.host, port=server.port, tls=tls), {}, NoVault())
    submission = Submission("id", "contact", datetime.now(UTC), data.get("email"), orjson.dumps(data))
    return connector, Delivery("key", "mail", destination(**settings), submission, uploads=uploads)


async def send(server, data, **settings):
    connector, delivery = prepare(server, data, **settings)
    return await delivery.attempt.run(connector.send(delivery))


async def test_copies_reach_everyone_once_and_bcc_does_not_show(server):
    settings = {"cc": f"Boss <{BOSS}>, {SALES}", "bcc": ["Hidden <archive@example.org>", BOSS.upper()]}

    done = await send(server, {"name": "Ana"}, **settings)

    [sent] = server.messages
    assert (sent.recipients, done.left_out) == ([SALES, BOSS, "archive@example.org"], {})
    assert (sent.message["To"], sent.message["Cc"]) == (SALES, f"Boss <{BOSS}>")
    assert not any(word in sent.body.lower() for word in (b"bcc", b"hidden", b"archive"))
    assert "name: Ana" in sent.message.get_content()
    connector, delivery = prepare(server, {}, **settings)
    assert (await connector.preview(delivery))["bcc"] == "archive@example.org"


@pytest.mark.parametrize("setting", ["cc", "bcc"])
@pytest.mark.parametrize(
    "typed", ["soon", f"{ANA}, {BOSS}", f"{ANA}\r\nBcc: {BOSS}", [ANA, BOSS], "=?utf-8?q?a?=@example.com"]
)
async def test_a_copy_that_is_not_one_address_is_left_out(server, setting, typed):
    done = await send(server, {"copy": typed}, **{setting: "{{ data.copy }}"})

    assert done.left_out == {setting: "not one valid address"}
    assert [(sent.recipients, sent.message["Cc"]) for sent in server.messages] == [([SALES], None)]


@pytest.mark.parametrize("data", [{}, {"x": ""}, {"x": " "}, {"x": None}, {"x": []}])
async def test_an_optional_header_with_no_answer_is_skipped(server, data):
    done = await send(
        server,
        data,
        to=f"{{{{ data.x.split()[0] }}}} <{SALES}>",
        cc=["{{ data.x }}", "team-{{ data.x }}@example.com", f"{{% if data.x %}}{BOSS}{{% endif %}}"],
        bcc="Copy <{{ data.x }}>",
        reply_to="{{ data.x }} <{{ data.x }}>",
        subject="{{ data.x.split()[0] | upper }}",
        **{"from": '"{{ data.x }}" <forms@example.com>'},
    )

    [sent] = server.messages
    assert (sent.recipients, done.left_out) == ([SALES], {})
    headers = [sent.message[name] for name in ("From", "To", "Cc", "Reply-To", "Subject")]
    assert headers == ["forms@example.com", SALES, None, None, "New submission to contact"]


@pytest.mark.parametrize("setting", ["cc", "bcc"])
async def test_a_visitor_in_a_copy_is_not_sent_the_fields_unasked(server, setting):
    await send(server, {"email": ANA, "spam": "Buy"}, **{setting: "{{ email }}"})

    assert [(sent.recipients, b"Buy" in sent.body) for sent in server.messages] == [([SALES, ANA], False)]


@pytest.mark.parametrize("template", ["{{ data.x }}", "{{ data.name }} <{{ data.x }}>"])
@pytest.mark.parametrize("pasted", PASTED)
async def test_an_address_is_read_as_people_paste_it(server, template, pasted):
    await send(server, {"x": pasted, "name": "Cy " * 900}, to=template, reply_to=template)

    [sent] = server.messages
    assert sent.recipients == ["cy@example.com"]
    assert [each.addr_spec for name in ("To", "Reply-To") for each in sent.message[name].addresses] == [
        "cy@example.com"
    ] * 2


async def test_any_field_name_fits_the_default_text(server):
    await send(server, {"items": "two", "keys": "", "get": ["a", "b"]})

    assert {"items: two", "get: a, b"} <= set(server.messages[0].message.get_content().splitlines())


async def test_a_copy_beyond_ascii_is_sent_where_the_server_takes_it(server):
    done = await send(server, {}, cc="zoë@example.com")

    assert (len(server.messages[0].recipients), done.left_out) == (2, {})


async def test_marketing_reaches_no_spelling_of_an_address_that_opted_out(site, stack):
    smtp = await simulate(stack, "smtp")
    tables = smtp.tables().replace("{{ email }}", "{{ data.x }}").replace("transactional", "marketing")
    await site.start(form("smtp") + tables, server=f'public_url = "{PUBLIC_URL}"')
    for address in ("cy@example.com", "ann@straße.example.com"):
        await site.cli("opt-out", address)

    for typed in [*PASTED, "ann@xn--strae-oqa.example.com", "Ann@STRAßE.example.com", "ann@strasse.example.com"]:
        await site.post({"x": typed})

    assert await site.settled() == {"suppressed": len(PASTED) + 2, "delivered": 1}
    assert [sent.recipients for sent in smtp.api.messages] == [["ann@strasse.example.com"]]


async def test_a_gap_in_an_address_does_not_make_another_address(server):
    outcome = await send(server, {}, to="team-{{ data.x }}@example.com")

    assert (outcome, server.calls) == (Rejected("to: a value is missing or empty"), [])


@pytest.mark.parametrize("setting", ["to", "cc", "bcc"])
@pytest.mark.parametrize("domain", ["straße.example.com", "STRAßE.example.com", "xn--strae-oqa.example.com"])
async def test_an_international_domain_is_that_very_domain(server, setting, domain):
    await send(server, {"x": f"ann@{domain}"}, reply_to="{{ data.x }}", **{setting: "{{ data.x }}"})

    [sent] = server.messages
    assert sent.recipients[-1] == sent.message["Reply-To"] == "ann@xn--strae-oqa.example.com"


@pytest.mark.parametrize(("domain", "is_own"), [("xn--strae-oqa", True), ("straße", True), ("strasse", False)])
def test_your_own_international_domain_is_yours_in_either_spelling(domain, is_own):
    submission = Submission("id", "contact", datetime.now(UTC), None, orjson.dumps({"x": f"a@{domain}.example.com"}))
    settings = destination(to="{{ data.x }}", cc="{{ data.team }}@straße.example.com")

    assert bool(settings.strangers(Delivery("key", "mail", settings, submission).variables())) != is_own


@pytest.mark.parametrize(
    ("settings", "refused", "expected"),
    [
        ({"cc": BOSS, "bcc": ANA}, {BOSS: UNKNOWN, ANA: NO_RELAY}, ["cc", "bcc"]),
        ({"cc": BOSS}, {SALES: UNKNOWN}, ["to"]),
        ({"cc": "{{ email }}"}, {ANA: LATER}, ["cc"]),
        ({"cc": BOSS}, {BOSS: LATER}, Failed),
        ({"cc": BOSS}, {BOSS: smtp_reply(550, "5.4.5 Daily SMTP relay limit exceeded")}, Throttled),
        ({"to": "{{ email }}", "bcc": BOSS}, {ANA: NO_RELAY}, Forbidden),
        ({}, {SALES: UNKNOWN}, Forbidden),
        ({"to": "{{ email }}"}, {ANA: UNKNOWN}, Rejected),
    ],
)
async def test_refused_recipients(server, settings, refused, expected):
    server.fault = lambda call: refused.get(call.recipients[0]) if call.stage == "rcpt" else None

    outcome = await send(server, {"email": ANA}, **settings)

    if isinstance(outcome, Done):
        assert outcome.left_out == dict.fromkeys(expected, "1 refused by the server")
        assert [len(sent.recipients) for sent in server.messages] == [1]
    else:
        assert (outcome.name, server.messages) == (expected.name, [])
        assert isinstance(outcome, Forbidden) == (expected is Forbidden)


async def test_dropped_attachments_are_reported(server):
    server.fault = lambda call: smtp_reply(552, "5.3.4 Too big") if b"cv.pdf" in call.body else None

    done = await send(server, {}, uploads=[Upload("id", "cv.pdf", "application/pdf", b"%PDF")])

    assert (list(done.left_out), len(server.messages)) == (["attach_uploads"], 1)


async def test_a_server_without_starttls_is_a_fault_of_the_account(server):
    assert type(await send(server, {}, tls="starttls")) is Unauthorized
    assert server.messages == []


@pytest.mark.parametrize("setting", ["cc", "bcc"])
def test_copies_are_checked_with_the_configuration(setting):
    with pytest.raises(ValidationError, match="no cc or bcc"):
        destination(purpose="marketing", **{setting: BOSS})
    with pytest.raises(ValidationError, match=f"{setting}: expected"):
        destination(**{setting: "boss"})
    with pytest.raises(ValidationError, match=f"templated `{setting}` must state its purpose"):
        SmtpDestination(type="smtp", integration="mail", to=SALES, **{"from": SALES, setting: "{{ email }}"})


@pytest.mark.parametrize("setting", ["cc", "bcc"])
async def test_a_copy_to_a_visitor_relays_nothing_and_cannot_flood(site, stack, setting):
    smtp = await simulate(stack, "smtp")
    await site.start(form("smtp") + smtp.tables(destination=f'{setting} = "{{{{ data.friend }}}}"'))

    for n in range(7):
        await site.post({"email": f"lead{n}@example.com", "friend": "victim@example.com", "spam": "Buy"})

    assert await site.settled() == {"delivered": 5, "suppressed": 2}
    assert len(smtp.api.records_for("victim@example.com")) == 5
    assert not any(b"Buy" in call.body for call in smtp.api.messages)
