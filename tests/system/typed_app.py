"""The job in `app`, as a task that declares itself."""

from app import run

from forebay import Worker, current_job

worker = Worker()


@worker.task(backoff="1h")  # the file's table overrides this setting
def job(**fields) -> dict:
    return run(current_job())
