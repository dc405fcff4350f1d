"""`worker`, which has every job of a Django project. The processes of `manage.py forebay_work` import this module."""

import json
import os
import pkgutil
import sys
from importlib import import_module

import django
from django.apps import apps
from django.utils.module_loading import module_has_submodule

from forebay.django.management.commands.forebay_work import OPTIONS_VARIABLE
from forebay.worker import Worker
from forebay.worker.task import Task


def _find_workers() -> list[Worker]:
    """The workers in the apps' `tasks` modules, and those of the `django.tasks` backends."""
    modules = [f"{app.name}.tasks" for app in apps.get_app_configs() if module_has_submodule(app.module, "tasks")]
    # `isinstance` would evaluate Django's lazy objects.
    members = [each for name in modules for each in vars(import_module(name)).values() if type(each) in (Worker, Task)]
    found = [each if isinstance(each, Worker) else each._worker for each in members]
    if django.VERSION >= (6,):
        from django.tasks import task_backends

        from forebay.django.backend import Backend

        found += [each.worker for each in task_backends.all() if isinstance(each, Backend)]
    return list(dict.fromkeys(found))


def _combine(workers: list[Worker], only: list[str]) -> Worker:
    workers = [each for each in workers if any(not only or name in only for name in each.handlers)]
    if len({(each.url, each.token) for each in workers}) > 1:
        sys.exit("the project's workers have different URLs or tokens; choose the jobs of one with --job")
    combined = Worker(workers[0].url, workers[0].token) if workers else Worker()
    for each in workers:
        handlers = {name: handler for name, handler in each.handlers.items() if not only or name in only}
        if repeated := handlers.keys() & combined.handlers.keys():
            sys.exit(f'two tasks are named "{min(repeated)}"; rename one with @worker.task(name=...)')
        combined.handlers |= handlers
    if unknown := set(only) - combined.handlers.keys():
        sys.exit(f'the project has no job named "{min(unknown)}"')
    if not combined.handlers:
        sys.exit("the project has no jobs: define them in an installed app's tasks.py, or set the TASKS backend")
    return combined


def _load() -> Worker:
    options = json.loads(os.environ.get(OPTIONS_VARIABLE, "{}"))
    sys.path[:] = options.get("path", sys.path)
    django.setup()
    workers = _find_workers()
    if target := options.get("target"):
        workers = [pkgutil.resolve_name(target if ":" in target else f"{target}:worker")]
        if not isinstance(workers[0], Worker):
            sys.exit(f"{target} is not a Worker")
    return _combine(workers, options.get("jobs", []))


worker = _load()
