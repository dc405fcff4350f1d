"""Editing a running instance's file, as an operator would."""

import os
import signal

import psutil

from tests.harness.waiting import eventually


def edit(instance, replacing=None, adding=""):
    text = instance.config.read_text()
    for old, new in (replacing or {}).items():
        assert old in text
        text = text.replace(old, new)
    instance.config.write_text(f"{text}\n{adding}")


async def hang_up(instance):
    """Returns what the daemon logs of the reload."""

    def answers():
        return instance.events("reloaded"), instance.events("reload refused")

    before = answers()
    processes = len(psutil.Process(instance.process.pid).children()) or 1  # several, with `serve --processes`
    os.kill(instance.process.pid, signal.SIGHUP)
    await eventually(lambda: sum(map(len, answers())) >= sum(map(len, before)) + processes)
    return next(now[-1] for now, then in zip(answers(), before, strict=True) if now != then)


async def reload(instance, replacing=None, adding=""):
    edit(instance, replacing, adding)
    answer = await hang_up(instance)
    assert answer["event"] == "reloaded", answer
