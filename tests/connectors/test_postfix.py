"""Mail to a real Postfix, on loopback, with a configuration of its own that relays nowhere."""

import email.policy
import os
import pwd
import shutil
import subprocess
import tempfile
from collections import Counter
from pathlib import Path

import aiohttp
import pytest

from scripts.servers import free_port
from tests.connectors.vendors import PUBLIC_URL, form
from tests.harness.waiting import eventually

pytestmark = pytest.mark.system

MAILBOXES = {
    "sales@example.com": "sales",
    "boss@example.com": "boss",
    "archive@example.com": "archive",
    "ann@xn--strae-oqa.example.com": "ann",
    "ann@strasse.example.com": "another-ann",
}
# No service that could send mail on is listed.
SERVICES = """\
pickup unix n - n 60 1 pickup
cleanup unix n - n - 0 cleanup
qmgr unix n - n 300 1 qmgr
tlsmgr unix - - n 1000? 1 tlsmgr
rewrite unix - - n - - trivial-rewrite
bounce unix - - n - 0 bounce
defer unix - - n - 0 bounce
trace unix - - n - 0 bounce
proxymap unix - - n - - proxymap
error unix - - n - - error
retry unix - - n - - error
virtual unix - n n - - virtual
anvil unix - - n - 1 anvil
postlog unix-dgram n - n - 1 postlogd
"""


class Postfix:
    def __init__(self, folder, tls):
        self.program = shutil.which("postfix", path=f"{os.environ['PATH']}:/usr/sbin")
        assert self.program, "this test needs postfix; on Debian it is in the package postfix"
        assert os.geteuid() == 0, "this test must run as root, since Postfix starts no other way"
        self.folder, self.port, nobody = folder, free_port(), pwd.getpwnam("nobody")
        folder.chmod(0o755)
        for name in ("etc", "queue", "mail"):
            (folder / name).mkdir()
        os.chown(folder / "mail", nobody.pw_uid, nobody.pw_gid)
        (folder / "etc/master.cf").write_text(f"127.0.0.1:{self.port} inet n - n - - smtpd\n{SERVICES}")
        settings = {
            "compatibility_level": "3.6",
            "queue_directory": folder / "queue",
            "data_directory": folder / "data",
            "maillog_file_prefixes": folder,
            "maillog_file": folder / "log",
            "myhostname": "mail.example.com",
            "inet_interfaces": "127.0.0.1",
            "inet_protocols": "ipv4",
            "mydestination": "",
            "alias_maps": "",
            "default_transport": "error",
            "relay_transport": "error",
            "smtpd_peername_lookup": "no",
            "smtpd_relay_restrictions": "reject_unauth_destination",
            "smtpd_tls_security_level": "encrypt",
            "smtpd_tls_cert_file": tls.cert,
            "smtpd_tls_key_file": tls.key,
            "smtputf8_enable": "no",
            "message_size_limit": 50_000,
            "in_flow_delay": "0s",
            "message_drop_headers": "",  # by default it would hide a Bcc header that Forebay had sent
            "virtual_mailbox_domains": " ".join({address.partition("@")[2] for address in MAILBOXES}),
            "virtual_mailbox_maps": f"inline:{{ {' '.join(f'{to}={box}/' for to, box in MAILBOXES.items())} }}",
            "virtual_mailbox_base": folder / "mail",
            "virtual_uid_maps": f"static:{nobody.pw_uid}",
            "virtual_gid_maps": f"static:{nobody.pw_gid}",
        }
        (folder / "etc/main.cf").write_text("".join(f"{name} = {value}\n" for name, value in settings.items()))

    def run(self, command):
        subprocess.run([self.program, "-c", self.folder / "etc", command], check=True, timeout=60)

    def received(self, mailbox):
        files = (self.folder / "mail" / mailbox).glob("new/*")
        return [email.message_from_bytes(each.read_bytes(), policy=email.policy.default) for each in files]

    def counts(self):
        return Counter(each.parts[-3] for each in self.folder.glob("mail/*/new/*"))


@pytest.fixture
def postfix(tls):
    with tempfile.TemporaryDirectory() as folder:  # Postfix's own users cannot enter pytest's folders
        server = Postfix(Path(folder), tls)
        try:
            server.run("start")
            try:
                yield server
            finally:
                server.run("stop")
        finally:
            print("".join(log.read_text()[-4000:] for log in server.folder.glob("log")))


async def test_every_message_reaches_its_mailboxes_once(site, postfix, tls):
    await site.start(
        f"""
        {form("notice")}
        uploads = true
        {form("receipt", name="thanks")}
        [integrations.mail]
        type = "smtp"
        host = "127.0.0.1"
        port = {postfix.port}
        ca_file = "{tls.ca}"
        [destinations.notice]
        integration = "mail"
        from = "Förms <forms@example.com>"
        to = "sales@example.com"
        cc = ["boss@example.com", "gone@example.com", "zoë@example.com"]
        bcc = "archive@example.com"
        [destinations.receipt]
        integration = "mail"
        from = "forms@example.com"
        to = "{{{{ data.name }}}} <{{{{ email }}}}>"
        purpose = "transactional"
        """,
        server=f'public_url = "{PUBLIC_URL}"',
    )
    text = "Héllo\n.\n" + "long " * 400

    await site.post_many(100)
    for name, size in (("small.pdf", 100), ("large.pdf", 100_000)):
        post = aiohttp.FormData({"_subject": f"Grüße {name}", "message": text})
        post.add_field("cv", b"%" * size, filename=name, content_type="application/pdf")
        await site.post(post)
    await site.post({"email": "ann@straße.example.com"}, form="thanks")
    unknown = await site.post({"email": "nobody@example.com"}, form="thanks")

    assert await site.settled() == {"delivered": 103, "dead": 1}
    assert (await site.delivery(unknown, "receipt"))["state"] == "dead"
    await eventually(lambda: postfix.counts().total() >= 307)
    assert postfix.counts() == {"sales": 102, "boss": 102, "archive": 102, "ann": 1}
    notices = postfix.received("sales")
    assert len({each["Message-ID"] for each in notices}) == 102
    assert not any("archive" in each.as_string() for each in notices)
    by_subject = {each["Subject"]: each for each in notices}
    small, large = by_subject["Grüße small.pdf"], by_subject["Grüße large.pdf"]
    assert [part.get_content() for part in small.iter_attachments()] == [b"%" * 100]
    assert text.strip() in large.get_content() and f"cv: {PUBLIC_URL}/" in large.get_content()
