"""Turns a task, which is one call of a job, into an `Entry`. Tasks come by HTTP, from outboxes and from other jobs."""

import io
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any
from uuid import UUID

from forebay.config.forms import Form
from forebay.config.limits import Limits
from forebay.config.section import suggest
from forebay.config.settings import Config
from forebay.intake.batches import item_entry, unknown
from forebay.intake.entries import key_text, own_key, run_time, too_large
from forebay.intake.http.bodies import refusing_bad_json
from forebay.intake.http.json_stream import JsonStream, ValueTooLarge
from forebay.intake.http.refusal import Refusal, past_limit, refuse
from forebay.model.ids import new_id
from forebay.model.states import Lane
from forebay.model.submissions import Entry, KeyScope

_OPTIONS = ("key", "unique", "lane", "run_at")
_MEMBERS = ("id", "data", *_OPTIONS)


def job_form(config: Config, name: str) -> Form:
    """The form that stores a job's tasks. Even if visitors can post to that form, a task's data is kept verbatim."""
    if name not in config.jobs:
        raise refuse(404, "JOB_NOT_FOUND", f"There is no such job; {suggest(name[:64], config.jobs)}")
    if (form := config.forms.get(name)) is None:
        raise refuse(404, "JOB_NOT_FOUND", "This job runs only after another destination, so it takes no tasks.")
    return form if form.verbatim else form.model_copy(update={"verbatim": True})


def tasks_in(body: bytes, limits: Limits) -> Iterator[Any]:
    """Read the body `{"tasks": [...]}`, one task at a time."""
    invalid = refuse(400, "INVALID_BODY", 'The body must be a JSON object with only a list of "tasks".', "tasks")
    try:
        with refusing_bad_json(limits):
            json = JsonStream(io.BytesIO(body), longest=limits.batch_size, most_members=limits.submission_size)
            members = json.members()
            if json.peek() != "{" or next(members, None) != "tasks" or json.peek() != "[":
                raise invalid
            for index, _ in enumerate(json.elements()):
                if index == limits.batch_items:
                    raise past_limit("batch_items", f"There are more than {limits.batch_items:,} tasks")
                yield json.value()
            if next(members, None) is not None:
                raise invalid
            json.end()
    except ValueTooLarge:
        raise too_large(limits) from None


def task_entry(name: str, form: Form, limits: Limits, task: object) -> Entry:
    """Validate a task. Unless the task has a key, its id is its idempotency key."""
    if not isinstance(task, dict) or not isinstance(task.get("data"), dict):
        raise _invalid('A task must be an object whose "data" is an object.')
    for member in task.keys() - _MEMBERS:
        raise unknown("key", member, _MEMBERS)
    entry = item_entry(name, form, limits, {"data": task["data"]}, task_id(task) or new_id())
    entry.lane, entry.key_scope = Lane(form.lane), KeyScope.TASK_ID
    apply_options(entry, {option: task[option] for option in _OPTIONS if option in task}, limits)
    return entry


def task_id(task: Mapping[str, Any]) -> str | None:
    """The id that the sender gave a task, by which the sender can look the task up before learning the stored id."""
    if (given := task.get("id")) is None:
        return None
    with suppress(ValueError):
        return str(UUID(given if isinstance(given, str) else ""))
    raise _invalid("id must be a UUID.")


def apply_options(entry: Entry, options: Mapping[str, Any], limits: Limits) -> None:
    """Give an entry a task's key, lane and time. `entry.key` must identify the request, and be the same in a retry."""
    for member in options.keys() - _OPTIONS:
        raise unknown("key", member, _OPTIONS)
    if (lane := options.get("lane")) is not None:
        if lane not in (Lane.LIVE, Lane.BULK):
            raise _invalid('lane must be "live" or "bulk".')
        entry.lane = Lane(lane)
    if options.get("run_at") is not None:
        entry.run_at = run_time(options["run_at"], "run_at", limits)
    match options.get("unique") or "always", key_text(options.get("key"), "key"):
        case "always", None:
            pass
        case "always", key:
            entry.key, entry.key_scope = key, KeyScope.FORM
        case "pending", None:
            raise _invalid('unique="pending" needs a key.')
        case "pending", key:
            entry.comparable = ascii(entry.key).encode()
            entry.key, entry.key_scope = own_key("pending", key), KeyScope.UNTIL_ENDED
        case _:
            raise _invalid('unique must be "always" or "pending".')


def _invalid(message: str) -> Refusal:
    return refuse(400, "INVALID_TASK", message)
