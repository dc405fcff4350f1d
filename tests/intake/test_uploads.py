import os

import pytest

from forebay.ledger.submissions.payloads import Uploads
from forebay.ledger.submissions.quarantine import Quarantine
from forebay.rehearsal.vendors.smtp import SmtpServer
from tests.harness.front import BROWSER, MULTIPART, PUBLIC_URL, form, multipart

pytestmark = pytest.mark.asyncio(loop_scope="module")

TABLES = form("jobs", "uploads = true", 'required = ["cv"]') + form("other", "uploads = true")


async def apply(front, *pairs, headers=None):
    return await front.post(multipart(pairs), MULTIPART | (headers or {}), form="jobs")


async def test_a_file_is_stored_encrypted_and_its_link_gives_it_back_inert(front):
    content = b"<script>Quetzalcoatlus</script>\r\n--" + os.urandom(2 << 20)
    answer = await apply(
        front, ("cv", ('../Lebenslauf "Ü" {1}.html', content)), ("more[]", ("b", b"")), ("x", ("", b""))
    )
    data = await front.data(answer["id"])
    download = await front.request("GET", data["cv"])

    assert data.keys() == {"cv", "more"}
    assert data["cv"].startswith(f"{PUBLIC_URL}/f/jobs/files/")
    assert download.body == content
    assert (
        download.headers["Content-Disposition"]
        == "attachment; filename*=UTF-8''Lebenslauf%20%22%C3%9C%22%20%7B1%7D.html"
    )
    assert "sandbox" in download.headers["Content-Security-Policy"]
    assert (await front.request("GET", data["more"][0])).status == 200
    dump = front.site.dump()
    assert not any(each in dump or each.hex().encode() in dump for each in (b"Quetzalcoatlus", b"Lebenslauf"))


async def test_a_required_file_must_be_chosen(front):
    assert (await apply(front, ("name", "Ada"), ("cv", ("", b"")))).codes == ["REQUIRED_FIELD_MISSING"]


async def test_a_link_cannot_be_altered_and_expires_after_the_last_delivery(front):
    async def status(link):
        return (await front.request("GET", link)).status

    async def let_pass(days):
        shift = "update delivery set finished_at = finished_at - $2 * interval '1 day' where submission_id = $1"
        await (await front.site.ledger()).shared.fetch(shift, submission, days)

    submission = (await apply(front, ("cv", ("cv.pdf", b"%PDF"))))["id"]
    link = (await front.data(submission))["cv"]
    await front.site.outcome(submission)
    signature = link.split("/")[-2]

    for altered in (
        link.replace(signature, signature[::-1]),
        link.replace(signature, "é"),
        link.replace("jobs", "other"),
    ):
        assert await status(altered) == 404
    await let_pass(6.9)
    assert await status(link) == 200
    await let_pass(0.2)
    assert await status(link) == 404


async def test_repeats_are_recognised_by_the_files_content(front):
    first, same, changed = [await apply(front, ("_id", "k"), ("cv", ("cv", text))) for text in (b"1", b"1", b"2")]
    assert (same["id"], changed.status) == (first["id"], 422)
    assert len(await Uploads(await front.site.ledger()).of(first["id"])) == 1

    for text in (b"1", b"1", b"2"):
        await apply(front, ("email", "twice@example.com"), ("cv", ("clicked.pdf", text)), headers=BROWSER)
    assert await front.arrivals("clicked.pdf") == 2


async def test_a_discarded_submission_takes_its_files_with_it(front):
    submission = (await apply(front, ("cv", ("cv", b"1")), ("_gotcha", "x")))["id"]
    ledger = await front.site.ledger()
    assert await Uploads(ledger).of(submission)
    await Quarantine(ledger).discard([submission])
    assert not await Uploads(ledger).of(submission)


async def test_erasing_a_person_erases_their_files(front):
    submission = (await apply(front, ("email", "gone@example.com"), ("cv", ("cv", b"1"))))["id"]
    link = (await front.data(submission))["cv"]
    await front.site.outcome(submission)
    await front.site.cli("erase", "gone@example.com")

    assert (await front.request("GET", link)).status == 404
    assert "gone@" not in (await front.site.cli("export")).out


async def test_mail_gets_the_files_the_subject_and_the_reply_address(front):
    pairs = [("_subject", "Bewerbung"), ("_replyto", "ada@example.com"), ("cv", ("履歴書.pdf", b"%PDF\0\xff"))]
    async with SmtpServer() as smtp:
        mailer = await front.site.start(
            f"""
            [forms.mailed]
            destinations = "notice"
            public = true
            uploads = true
            [integrations.mail]
            type = "smtp"
            host = "{smtp.host}"
            port = {smtp.port}
            tls = "none"
            [destinations.notice]
            integration = "mail"
            from = "forms@example.com"
            to = "jobs@example.com"
        """,
            server=f'public_url = "{PUBLIC_URL}"',
        )
        await front.post(multipart(pairs), MULTIPART, form="mailed", instance=mailer)
        await smtp.wait_until(lambda: any(call.stage == "message" for call in smtp.calls))
        await mailer.stop()

    [message] = [call.message for call in smtp.calls if call.stage == "message"]
    assert (message["Subject"], message["Reply-To"]) == ("Bewerbung", "ada@example.com")
    assert [(part.get_filename(), part.get_payload(decode=True)) for part in message.iter_attachments()] == [
        pairs[2][1]
    ]
