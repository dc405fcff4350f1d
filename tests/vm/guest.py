"""What an operator does on a fresh machine, step by step. It runs there as root, on the standard library alone."""

import itertools
import json
import os
import re
import signal
import subprocess
import threading
import time
import tomllib
import traceback
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.request import urlopen

CONFIG = Path("/etc/forebay/config.toml")
HOOK = """
[integrations.receiver]
type = "http"
base_url = "http://127.0.0.1:9000"
token = "${file:token}"
[destinations.receiver]
integration = "receiver"
"""

numbers, posted, received = itertools.count(), [], []


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        received.append((re.search(r"lead-\d+", body)[0], self.headers["Authorization"]))
        self.send_response(204)
        self.end_headers()

    def log_message(self, *_):
        pass


def sh(command, *, succeeds=True):
    done = subprocess.run(command, shell=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    assert (done.returncode == 0) == succeeds, f"{command} exited with {done.returncode}:\n{done.stdout}"
    return done.stdout.strip()


def service(name):
    return sh(f"systemctl show --value --property {name} forebay.service")


def wait_until(holds):
    deadline = time.monotonic() + 180
    while not holds():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.5)


def post(form="contact"):
    lead = f"lead-{next(numbers)}"
    with urlopen(f"http://127.0.0.1:8080/f/{form}", f"name={lead}".encode(), timeout=180) as reply:
        assert reply.status == 202
    posted.append(lead)


def assert_each_arrives_once():
    wait_until(lambda: {lead for lead, _ in received} >= set(posted))
    assert Counter(lead for lead, _ in received) == Counter(posted)


@contextmanager
def visitors():
    """They post from before the block until after it, and none may be refused."""
    done = threading.Event()

    def visit():
        while not done.wait(0.5):
            post()

    def wait_for_posts():
        enough = len(posted) + 8
        wait_until(lambda: len(posted) >= enough or any(each.done() for each in visiting))

    with ThreadPoolExecutor() as pool:
        visiting = [pool.submit(visit) for _ in range(4)]
        try:
            wait_for_posts()
            yield
            wait_for_posts()
        finally:
            done.set()
    for each in visiting:
        each.result()


def reload():
    def reloads():
        return sh("journalctl --output cat --unit forebay.service").count('"reloaded"')

    before = reloads()
    sh("systemctl reload forebay")
    wait_until(lambda: reloads() > before)


def installs():
    report = sh("/mnt/new/systemd/install.sh --with-servers")
    assert re.search(r"database +pass", report) and re.search(r"broker +pass", report), report
    assert sh("systemctl is-enabled forebay.socket forebay.service").split() == ["enabled"] * 2
    post()
    posted.clear()  # The starter's form only stores.


def keeps_to_itself():
    rows = [row.split() for name in ("tcp", "tcp6") for row in Path("/proc/net", name).read_text().splitlines()]
    listening = {row[1] for row in rows if row[3] == "0A"}
    assert {each.split(":")[0] for each in listening} <= {"0100007F", "00000000000000000000000001000000"}, listening
    sh(f"runuser -u nobody -- cat {CONFIG}", succeeds=False)
    settings = tomllib.loads(CONFIG.read_text())
    powers = "select rolsuper or rolcreatedb or rolcreaterole from pg_roles where rolname = current_user"
    assert sh(f"psql -At {settings['database']['url']} -c '{powers}'") == "f"
    assert json.loads(sh("rabbitmqctl list_users --formatter json")) == [{"user": "forebay", "tags": []}]


def reloads():
    pid, starter = service("MainPID"), CONFIG.read_text()
    CONFIG.with_name("token").write_text("from-a-file")
    CONFIG.write_text(starter.replace("= []", '= ["receiver"]') + HOOK + "[jobs.hello]\n[forms.hello]\npublic = true\n")
    reload()
    post()
    assert_each_arrives_once()
    assert received[-1][1] == "Bearer from-a-file"

    good = CONFIG.read_text()
    CONFIG.write_text(good + "[mistake]\n")
    sh("systemctl reload forebay", succeeds=False)
    CONFIG.write_text(good)
    assert (service("MainPID"), service("ActiveState")) == (pid, "active")


def runs_a_worker():
    sh("mkdir -p /srv/shop/.venv/bin /etc/forebay-workers")
    program = Path("/srv/shop/.venv/bin/forebay")
    program.write_text('#!/bin/sh\nPYTHONPATH=/mnt/new/daemon exec /mnt/python/bin/python -m forebay "$@"\n')
    program.chmod(0o755)
    Path("/srv/shop/jobs.py").write_text(
        "import forebay, urllib.request\n"
        "worker = forebay.Worker()\n"
        "@worker.job('hello')\n"
        "def hello(job):\n"
        "    urllib.request.urlopen('http://127.0.0.1:9000', job.data['name'].encode())\n"
    )
    [token] = tomllib.loads(CONFIG.read_text())["security"]["api_tokens"]
    Path("/etc/forebay-workers/shop.env").write_text(f"FOREBAY_API_TOKEN={token}\n")
    sh("systemctl enable --now forebay-worker@shop")
    post("hello")
    assert_each_arrives_once()
    pid = sh("systemctl show --value --property MainPID forebay-worker@shop")
    sh("systemctl reload forebay-worker@shop")
    post("hello")
    assert_each_arrives_once()
    assert sh("systemctl show --value --property MainPID forebay-worker@shop") == pid
    sh("systemctl disable --now forebay-worker@shop")
    assert sh("systemctl show --value --property Result forebay-worker@shop") == "success"


def outlives_the_cleaning_of_temporary_files():
    [folder] = Path("/tmp").glob("systemd-private-*-forebay.service-*/tmp")
    (folder / "stale").touch()
    sh(f"echo 'e {folder} - - - 0' | systemd-tmpfiles --clean -")
    assert not (folder / "stale").exists()
    with closing(HTTPConnection("127.0.0.1", 8081)) as console:  # Its templates are among those files.
        console.request("GET", "/")
        assert b"<form" in console.getresponse().read()


def restarts_under_load():
    pid = service("MainPID")
    with visitors():
        sh("systemctl restart forebay.service")
    assert service("MainPID") != pid
    assert_each_arrives_once()


def is_restarted_when_it_hangs():
    assert service("NRestarts") == "0"
    pid = service("MainPID")
    os.kill(int(Path(f"/proc/{pid}/task/{pid}/children").read_text()), signal.SIGSTOP)
    post()  # It waits in the socket's queue.
    assert service("NRestarts") == "1"
    assert "Watchdog timeout" in sh("journalctl --unit forebay.service")
    assert_each_arrives_once()


def runs_two_processes():
    def instances():
        [parent] = children(service("MainPID"))  # The executable's first process only unpacks it.
        return children(parent)

    def children(pid):
        return set(Path(f"/proc/{pid}/task/{pid}/children").read_text().split())

    (folder := Path("/etc/systemd/system/forebay.service.d")).mkdir()
    (folder / "override.conf").write_text("[Service]\nEnvironment=FOREBAY_PROCESSES=2\n")
    sh("systemctl daemon-reload && systemctl restart forebay.service")
    pid, restarts = service("MainPID"), service("NRestarts")
    killed, survivor = instances()
    os.kill(int(killed), signal.SIGKILL)
    wait_until(lambda: len(instances() - {killed}) == 2)
    reload()
    assert survivor in instances()
    assert (service("MainPID"), service("NRestarts")) == (pid, restarts)
    restarts_under_load()


def upgrades_from_the_release():
    """The release starts from nothing but the two servers, with a credential set up as its manual says."""
    settings = tomllib.loads(CONFIG.read_text())
    sh("systemctl disable --now forebay.socket forebay.service")
    sh("rm -r /etc/forebay /etc/systemd/system/forebay* /usr/local/bin/forebay && groupdel forebay-config")
    sh("/mnt/released/systemd/install.sh")
    servers = f"""
[database]
url = "{settings["database"]["url"]}"
schema = "released"
[broker]
url = "{settings["broker"]["url"]}"
prefix = "forebay.released"
"""
    CONFIG.write_text(CONFIG.read_text().replace("= []", '= ["receiver"]') + servers + HOOK)
    sh("umask 077; echo from-a-credential >/etc/forebay/token; mkdir /etc/systemd/system/forebay.service.d")
    Path("/etc/systemd/system/forebay.service.d/override.conf").write_text(
        "[Service]\nLoadCredential=token:/etc/forebay/token\n"
    )
    sh("systemctl daemon-reload && systemctl enable --now forebay.socket forebay.service")

    with visitors():
        sh("/mnt/new/systemd/install.sh")
    sh(f"cmp /proc/{service('MainPID')}/exe /mnt/new/dist/forebay")
    assert_each_arrives_once()
    assert '"schema migrated"' in sh("journalctl --output cat --unit forebay.service")
    assert received[-1][1] == "Bearer from-a-credential"


STEPS = (
    installs,
    keeps_to_itself,
    reloads,
    runs_a_worker,
    outlives_the_cleaning_of_temporary_files,
    restarts_under_load,
    is_restarted_when_it_hangs,
    runs_two_processes,
    upgrades_from_the_release,
)


def main():
    threading.Thread(target=ThreadingHTTPServer(("127.0.0.1", 9000), Receiver).serve_forever, daemon=True).start()
    with open("/dev/ttyS0", "w", buffering=1) as console:
        for step in STEPS:
            try:
                step()
            except Exception:
                print(f"FAILED {step.__name__}\n{traceback.format_exc()}", file=console)
                print(sh("journalctl --lines 40 --unit 'forebay*' --unit 'rabbitmq*' --unit 'epmd*'"), file=console)
                if step is installs:
                    return
            else:
                print(f"PASSED {step.__name__}, {time.monotonic():.0f} s after boot", file=console)


if __name__ == "__main__":
    main()
