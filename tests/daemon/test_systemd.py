"""The units, and the executable's side of systemd's protocols. tests/vm has a real systemd."""

import asyncio
import os
import re
import signal
import socket
import subprocess
from contextlib import asynccontextmanager, suppress

import pytest

from tests.harness.receiver import assert_each_once
from tests.harness.site import one_hook
from tests.harness.tools import ROOT, binary, tool

pytestmark = pytest.mark.system


def test_the_installed_units_verify_and_are_hardened(tmp_path):
    def install():
        subprocess.run([ROOT / "systemd/install.sh", binary()], env=os.environ | {"DESTDIR": tmp_path}, check=True)
        return (tmp_path / "etc/forebay/config.toml").read_text()

    assert install() == install(), "an upgrade must keep the configuration"
    service = tmp_path / "etc/systemd/system/forebay.service"
    service.write_text(service.read_text().replace("ExecStart=", f"ExecStart={tmp_path}"))

    def analyze(*arguments):
        done = subprocess.run([tool("systemd-analyze"), *arguments], capture_output=True, text=True, check=True)
        return done.stdout + done.stderr

    assert analyze("verify", service, service.with_suffix(".socket")) == ""
    exposure = re.search(
        r"exposure level for forebay.service: ([\d.]+)", analyze("security", "--offline=true", service)
    )
    assert float(exposure[1]) < 2.5

    template = service.with_name("forebay@.service")
    template.write_text(text := template.read_text().replace("ExecStart=", f"ExecStart={tmp_path}"))
    (drop_in := service.with_name("forebay@acme.socket.d")).mkdir()
    (drop_in / "port.conf").write_text("[Socket]\nListenStream=127.0.0.1:8090\n")
    assert analyze("verify", *(service.with_name(f"forebay@acme.{kind}") for kind in ("service", "socket"))) == ""
    assert not re.search(r"/etc/forebay/|forebay\.socket|=forebay-config$", text, re.MULTILINE)


@asynccontextmanager
async def activated(instance, listener, notify_address):
    variables = {
        "LISTEN_FDS": "1",
        "LISTEN_FDNAMES": "forms",
        "NOTIFY_SOCKET": notify_address,
        "WATCHDOG_USEC": "600000",
    }
    with instance.log_file.open("ab") as log:
        process = await asyncio.create_subprocess_exec(
            *("sh", "-c", 'export LISTEN_PID=$$ WATCHDOG_PID=$$; exec "$@" 3<&0 </dev/null', "sh"),
            *(binary(), "serve", "--config", instance.config),
            stdin=listener,
            stderr=log,
            env=os.environ | variables,
            start_new_session=True,
        )
    try:
        yield process
    finally:
        if process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            await process.wait()


async def test_it_notifies_feeds_the_watchdog_and_restarts_under_load_without_refusing_anyone(site, api, stack):
    api.latency = 0.05
    instance, leads, done = site.prepare(one_hook(api)), [], asyncio.Event()
    listener = stack.enter_context(socket.create_server(("127.0.0.1", 0), backlog=4096))
    manager = stack.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
    manager.bind(f"\0{site.name}")
    manager.setblocking(False)

    async def hear(text):
        async with asyncio.timeout(30):
            while text not in (message := await asyncio.get_running_loop().sock_recv(manager, 4096)):
                pass
        return message

    async def visitor():
        while not done.is_set():
            url = f"http://127.0.0.1:{listener.getsockname()[1]}/f/contact"
            async with site.http.post(url, data={"n": len(leads)}) as reply:
                assert reply.status == 202
                leads.append((await reply.json())["id"])
            await asyncio.sleep(0.05)

    async with asyncio.TaskGroup() as tasks:
        visitors = [tasks.create_task(visitor()) for _ in range(8)]
        for restarts_left in (3, 2, 1, 0):
            async with activated(instance, listener, f"@{site.name}") as daemon:
                await hear(b"READY=1")
                for _ in range(3):
                    await hear(b"WATCHDOG=1")
                enough = len(api.calls) + 20
                await api.wait_until(lambda enough=enough: len(api.calls) > enough)
                if not restarts_left:
                    done.set()
                    await asyncio.wait(visitors)
                    assert await site.settled() == {"delivered": len(leads)}
                daemon.terminate()
                assert b"EXTEND_TIMEOUT_USEC=75000000" in await hear(b"STOPPING=1")
                assert await daemon.wait() == 0
    assert_each_once(api, leads)
