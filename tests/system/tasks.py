"""An application that runs typed tasks beside the leads, and cancels some. Its job is declared in mid-run."""

import json
from uuid import uuid4

from tests.system.evidence import TaskRun
from tests.system.traffic import accepted
from tests.system.world import until_it_succeeds

SETTINGS = {"Forebay-Settings": json.dumps({"idempotent": True, "backoff": "200ms", "max_backoff": "1s"})}


async def run_and_cancel_tasks(world, chance):
    world.launch_worker("declared_app:worker")
    runs = [TaskRun(str(uuid4()), number, is_cancelled=chance.random() < 0.4) for number in range(10)]
    world.evidence.tasks += runs
    tasks = [{"id": each.id, "data": {"number": each.number, "endless": each.is_cancelled}} for each in runs]
    await accepted(world, "/v1/jobs/double/tasks", {"tasks": tasks}, SETTINGS, can_be_spooled=False)
    for each in runs:
        if each.is_cancelled:
            if chance.random() < 0.5:  # otherwise the task may be cancelled before it starts
                await _ask(world, "GET", each.id, until=lambda task: task["progress"])
            await _ask(world, "POST", f"{each.id}/cancel")
    for each in runs:
        ended = await _ask(world, "GET", each.id, until=lambda task: task["finished_at"])
        each.state, each.result = ended["state"], ended["result"]


async def _ask(world, method, path, until=bool):
    async def attempt():
        status, text = await world.request(method, f"/v1/tasks/{path}")
        return status == 200 and until(task := json.loads(text)) and task

    return await until_it_succeeds(attempt)
