"""What `django.tasks` promises of a backend. `manage.py shell` runs this with a daemon and a worker running."""

import math
import time
from contextlib import suppress
from datetime import timedelta
from unittest import TestCase
from uuid import uuid4

from asgiref.sync import async_to_sync
from django.db import transaction
from django.tasks import TaskResultStatus as Status
from django.tasks import default_task_backend, task
from django.tasks.exceptions import InvalidTask, TaskResultDoesNotExist, TaskResultMismatch
from django.test import override_settings
from django.utils import timezone
from site_app.django_tasks import FOLDER, crash, echo, echo_async, fail, fail_once, fan_out, return_a_set, wait_for

from forebay import JobFailed
from forebay.testing import inline


def plain_function():
    pass


def until(result, *statuses):
    deadline = time.monotonic() + 30
    while result.status not in (statuses or (Status.SUCCESSFUL, Status.FAILED)):
        assert time.monotonic() < deadline, result
        time.sleep(0.05)
        result.refresh()
    return result


class BackendChecks(TestCase):
    def test_a_result_goes_from_ready_to_successful(self):
        for each in (echo, echo_async):
            with self.assertLogs("django.tasks", "DEBUG") as logs:
                result = each.enqueue((1, b"two"), three={"_id": None})
            assert (len(logs.output), result.id in logs.output[0]) == (1, True)
            assert (result.status, result.attempts, result.errors, result.task) == (Status.READY, 0, [], each)
            assert (result.args, result.kwargs) == ([[1, "two"]], {"three": {"_id": None}})
            assert result.started_at is result.last_attempted_at is result.finished_at is None

            assert until(result).return_value == [result.args, result.kwargs]
            assert result.enqueued_at <= result.started_at == result.last_attempted_at <= result.finished_at
            assert (result.attempts, result.errors, each.get_result(result.id)) == (1, [], result)
            assert (FOLDER / result.id).read_text().split() == ["RUNNING", "SUCCESSFUL"]

    def test_the_async_calls(self):
        result = until(async_to_sync(echo.aenqueue)(math.inf))
        assert async_to_sync(echo.aget_result)(result.id).return_value == [[math.inf], {}]

    def test_a_running_task(self):
        result = until(wait_for.enqueue("gate"), Status.RUNNING)
        assert (result.attempts, result.finished_at, result.started_at >= result.enqueued_at) == (1, None, True)
        (FOLDER / "gate").touch()
        assert until(result).return_value is None

    def test_failures(self):
        for result, kind, ending in [
            (fail.enqueue(False), LookupError, "no such order\n"),
            (fail.enqueue(True), SystemExit, "time to go\n"),
            (return_a_set.enqueue(), TypeError, "Unsupported type: <class 'set'>\n"),
        ]:
            [error] = until(result).errors
            assert (result.status, result.attempts, error.exception_class) == (Status.FAILED, 1, kind)
            assert error.traceback.endswith(ending)
            assert (FOLDER / result.id).read_text().split() == ["RUNNING", "FAILED"]
        assert until(crash.enqueue()).errors[0].exception_class is JobFailed

    def test_a_queue_has_its_own_settings_and_the_context_counts_attempts(self):
        result = until(fail_once.enqueue())
        assert (result.return_value, result.attempts) == ([result.id, 2], 2)
        assert [each.exception_class for each in result.errors] == [ConnectionError]

    def test_deferral(self):
        soon = timezone.now() + timedelta(seconds=1)
        late = echo.using(run_after=soon + timedelta(days=1), queue_name="patient").enqueue()
        assert until(echo.using(run_after=soon).enqueue()).started_at >= soon
        stored = echo.get_result(late.id)
        assert (stored.status, stored.task.queue_name) == (Status.READY, "patient")
        assert abs(stored.task.run_after - late.task.run_after) < timedelta(seconds=1)
        with override_settings(USE_TZ=False):
            soon = timezone.now() + timedelta(seconds=0.5)
            assert until(echo.using(run_after=soon).enqueue()).started_at >= soon

    def test_a_task_enqueues_tasks(self):
        ids = until(fan_out.enqueue()).return_value
        assert [until(echo.get_result(each)).return_value for each in ids] == [[[0], {}], [[1], {}]]

    def test_transactions(self):
        for uses_outbox in (False, True):
            with override_settings(FOREBAY_OUTBOX=uses_outbox):
                with suppress(ZeroDivisionError), transaction.atomic():
                    undone = echo.enqueue()
                    raise ZeroDivisionError
                with transaction.atomic():
                    result = fail_once.enqueue()
                    assert (result.enqueued_at is not None, fail_once.get_result(result.id)) == (True, result)
                assert until(result).return_value == [result.id, 2]
                self.assertRaises(TaskResultDoesNotExist, undone.refresh)

    def test_mistakes(self):
        for missing in ("123", 123, "../x", str(uuid4()), "01900000-0000-7000-a000-000000000000"):
            self.assertRaises(TaskResultDoesNotExist, default_task_backend.get_result, missing)
        self.assertRaises(TaskResultMismatch, fail.get_result, echo.enqueue().id)
        self.assertRaisesRegex(TypeError, "Unsupported type", echo.enqueue, timezone.now())
        self.assertRaisesRegex(InvalidTask, "not valid for backend", echo.using, queue_name="other")
        self.assertRaisesRegex(InvalidTask, "priority", echo.using, priority=1)
        self.assertRaisesRegex(InvalidTask, "is not a task", task(plain_function).enqueue)
        assert list(default_task_backend.check()) == []

    def test_inline(self):
        with inline(), transaction.atomic():
            result = echo_async.enqueue(1)
            result.refresh()
            assert result.return_value == [[1], {}]
