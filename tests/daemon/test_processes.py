"""`serve --processes N`: several instances on one port, which act as one daemon."""

import asyncio
import os
import signal
import socket
import subprocess
from collections import Counter

import psutil
import pytest
from prometheus_client.parser import text_string_to_metric_families

from forebay.client import AsyncClient
from forebay.client.tasks import NewTask
from tests.harness.receiver import assert_each_once
from tests.harness.site import API_TOKEN, FOREBAY, forebay, one_hook
from tests.harness.waiting import eventually
from tests.jobs.by_hand import HandWorker
from tests.jobs.test_faults import is_alive

TWO = {"FOREBAY_PROCESSES": "2"}


def pids_when_ready(daemon):
    return [int(each["instance"].split("-")[-2]) for each in daemon.events("ready")]


async def ready(daemon, count):
    await eventually(lambda: len(daemon.events("ready")) == count)
    return pids_when_ready(daemon)


async def metrics(site, daemon):
    """Metric name -> `process` label -> the sum of its samples."""
    async with site.http.get(f"{daemon.admin_url}/metrics") as reply:
        text = await reply.text()
    families, found = list(text_string_to_metric_families(text)), {}
    assert max(Counter(family.name for family in families).values()) == 1
    for sample in (sample for family in families for sample in family.samples):
        found.setdefault(sample.name, Counter())[sample.labels.get("process")] += sample.value
    return found


@pytest.mark.slow
async def test_two_instances_share_the_port_the_metrics_a_reload_and_a_drain(site, api):
    site.expects_errors = True
    daemon = await site.start(one_hook(api), variables=TWO)
    first, second = await ready(daemon, 2)

    leads = []
    for frozen in (first, second):  # each instance answers while the other cannot
        os.kill(frozen, signal.SIGSTOP)
        leads += [await site.post({"n": len(leads)})]
        async with site.http.post(f"{daemon.url}/f/unknown") as reply:
            assert reply.status == 404
        os.kill(frozen, signal.SIGCONT)
    leads += await site.post_many(200)
    assert await site.settled() == {"delivered": 202}
    found = await metrics(site, daemon)
    assert found["forebay_process_up"] == found["forebay_database_up"] == {"1": 1, "2": 1}
    assert found["forebay_refused_total"] == {"1": 1, "2": 1}
    assert (found["forebay_attempts_total"].total(), found["forebay_instances"]) == (202, {None: 2})

    valid = daemon.config.read_text().replace("[forms.contact]", "[forms.renewed]")
    for text, event in ((valid, "reloaded"), (valid + "[nonsense]", "reload refused")):
        daemon.config.write_text(text)
        os.kill(daemon.process.pid, signal.SIGHUP)
        await eventually(lambda event=event: sorted(each["process"] for each in daemon.events(event)) == [1, 2])

    # The new instance gets the configuration that is in effect, and neither the first one nor the broken file.
    os.kill(first, signal.SIGKILL)
    leads.append(await site.post({"n": "during the restart"}, form="renewed"))
    *_, third = await ready(daemon, 3)
    os.kill(second, signal.SIGSTOP)
    leads.append(await site.post({"n": "after the restart"}, form="renewed"))
    assert sorted((await metrics(site, daemon))["forebay_process_up"].values()) == [0, 1]
    os.kill(second, signal.SIGCONT)
    daemon.config.write_text(valid)
    assert await site.settled() == {"delivered": 204}

    api.latency = 1
    leads.append(await site.post({"n": "in flight"}, form="renewed"))
    await api.wait_until(lambda: len(api.calls) == 205)
    assert await daemon.stop() == 0
    assert len(daemon.events("stopped")) == 2
    assert not any(map(is_alive, (second, third)))
    assert await site.settled() == {"delivered": 205}
    assert_each_once(api, leads)
    assert [each["exit_code"] for each in daemon.events("an instance ended, and will be restarted")] == [-9]
    assert daemon.log().count('"level": "error"') == 1


@pytest.mark.slow
async def test_a_job_that_is_declared_at_one_instance_reaches_the_other_and_a_restarted_one(site):
    site.expects_errors = True
    daemon = await site.start("\n", variables=TWO)
    first, second = await ready(daemon, 2)

    async def enqueue_without(frozen, n, **declaration):
        os.kill(frozen, signal.SIGSTOP)
        try:
            [task] = await AsyncClient(daemon.url, API_TOKEN).enqueue("resize", [NewTask({"n": n})], **declaration)
        finally:
            os.kill(frozen, signal.SIGCONT)
        return task.id

    ids = [await enqueue_without(second, 0, settings={"timeout": "70s"}), await enqueue_without(first, 1)]
    os.kill(daemon.process.pid, signal.SIGHUP)
    await eventually(lambda: len(daemon.events("reloaded")) == 2)
    os.kill(first, signal.SIGKILL)
    await ready(daemon, 3)
    ids.append(await enqueue_without(second, 2))

    async with HandWorker(site, "resize") as worker:
        assert worker.timeout == 70
        for _ in ids:
            job = await worker.take()
            await worker.finish(job, result=job["data"]["n"])
    assert [(await AsyncClient(daemon.url, API_TOKEN).task(each, wait_s=10)).result for each in ids] == [0, 1, 2]
    assert daemon.log().count('"level": "error"') == 1  # the restart


async def test_instances_drain_if_their_parent_is_killed_and_a_failed_start_is_reported(site, api):
    daemon = await site.start(one_hook(api), variables=TWO)
    pids = await ready(daemon, 2)
    ran = await forebay("serve", "--processes", "2", "--config", daemon.config)
    assert (ran.code, "cannot listen on" in ran.err) == (1, True)

    os.kill(daemon.process.pid, signal.SIGKILL)
    await eventually(lambda: not any(map(is_alive, pids)))
    assert len(daemon.events("stopped")) == 2

    wrong_key = site.prepare(secret_key="another key, which is also long enough to use")
    alone, several = [await forebay("serve", "--processes", n, "--config", wrong_key.config) for n in (1, 2)]
    assert several.code == alone.code == 2
    assert alone.err.splitlines()[-1] in several.err


@pytest.mark.slow
async def test_systemd_sees_one_daemon_and_a_blocked_instance_is_restarted(site, api, stack):
    site.expects_errors = True
    daemon, heard = site.prepare(one_hook(api)), []
    listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
    manager = stack.enter_context(socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM))
    manager.bind(f"\0{site.name}")
    asyncio.get_running_loop().add_reader(manager, lambda: heard.append(manager.recv(4096).decode()))
    stack.callback(asyncio.get_running_loop().remove_reader, manager)
    variables = {"LISTEN_FDS": "1", "NOTIFY_SOCKET": f"@{site.name}", "WATCHDOG_USEC": "4000000"} | TWO

    def start():
        with daemon.log_file.open("ab") as log:
            activate = ["sh", "-c", 'export LISTEN_PID=$$; exec "$@" 3<&0 </dev/null', "sh"]
            command = [*activate, FOREBAY, "serve", "--config", daemon.config]
            process = subprocess.Popen(command, stdin=listener, stderr=log, env=os.environ | variables)
        stack.callback(process.kill)
        return process

    def states():
        return [each.partition("=")[0] for each in heard if each != "WATCHDOG=1"]

    async def post():
        async with site.http.post(f"http://127.0.0.1:{listener.getsockname()[1]}/f/contact", data={"n": 1}) as reply:
            assert reply.status == 202

    parent = start()
    await eventually(states)
    assert (states(), len(daemon.events("ready"))) == (["READY"], 2)
    await post()

    parent.send_signal(signal.SIGHUP)
    await eventually(lambda: len(states()) == 3)
    assert (states(), len(daemon.events("reloaded"))) == (["READY", "RELOADING", "READY"], 2)

    blocked, other = pids_when_ready(daemon)
    os.kill(blocked, signal.SIGSTOP)
    fed = heard.count("WATCHDOG=1")
    *_, replacement = await ready(daemon, 3)
    assert {each.pid for each in psutil.Process(parent.pid).children()} == {other, replacement}
    assert heard.count("WATCHDOG=1") > fed + 3

    parent.terminate()
    assert await asyncio.to_thread(parent.wait, 30) == 0
    assert states()[3:] == ["STOPPING", "STOPPING"]
    assert "EXTEND_TIMEOUT_USEC=75000000" in "".join(heard)

    waiting = asyncio.create_task(post())  # systemd holds the socket, so this visitor waits for the next start
    parent = start()
    await waiting
    parent.terminate()
    assert await asyncio.to_thread(parent.wait, 30) == 0
