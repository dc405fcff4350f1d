import os
import time
from pathlib import Path

from django.dispatch import receiver
from django.tasks import task
from django.tasks.signals import task_finished, task_started

from forebay import current_job

FOLDER = Path(os.environ["FOLDER"])


@receiver([task_started, task_finished])
def write_down(task_result, **_):
    with open(FOLDER / task_result.id, "a") as statuses:
        print(task_result.status, file=statuses)


@task
def echo(*args, **kwargs):
    return args, kwargs


@task
async def echo_async(*args, **kwargs):
    return await current_job().step("echo", lambda: [args, kwargs])


@task
def fail(exit):
    raise SystemExit("time to go") if exit else LookupError("no such order")


@task
def return_a_set():
    return {1}


@task(takes_context=True, queue_name="patient")
def fail_once(context):
    if context.attempt == 1:
        raise ConnectionError
    return context.task_result.id, context.attempt


@task
def wait_for(name):
    while not (FOLDER / name).exists():
        time.sleep(0.02)


@task
def fan_out():
    return [echo.enqueue(n).id for n in range(2)]


@task
def crash():
    os._exit(3)
