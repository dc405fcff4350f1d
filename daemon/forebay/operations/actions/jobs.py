"""List the jobs that are declared in code, or remove one."""

from forebay.ledger.cluster.declarations import Declarations
from forebay.ledger.reports.queries import Reports
from forebay.model.errors import ForebayError
from forebay.model.states import State
from forebay.operations.arguments import Name
from forebay.operations.context import Audit, Context, Role
from forebay.operations.declaration import Result, Table, operation
from forebay.operations.formatting import count
from forebay.operations.names import require_name
from forebay.operations.status.declared import declared_jobs, declared_table


@operation(Role.VIEWER, command="job list", route="GET /jobs", operation_id="listDeclaredJobs")
async def jobs(context: Context) -> Result:
    """Show the jobs that are declared in code, and their settings."""
    found = await declared_jobs(context.config, context.ledger)
    if not found:
        return Result(found, "No job is declared in code.")
    return Result(found, table=Table(*declared_table(found)))


@operation(Role.OPERATOR, command="job remove", route="POST /jobs/{name}/remove", audit=Audit("removed", "job {name}"))
async def remove_job(context: Context, name: Name) -> Result:
    """Forget a job that was declared in code. Its history stays, and its next task or worker declares it again."""
    config, reports = context.config, Reports(context.ledger)
    require_name("declared job", name, await Declarations(context.ledger).settings())
    if name not in config.source.ignored:
        for lease in await reports.leases():
            if workers := lease["report"].get("jobs", {}).get(name, {}).get("connected"):
                raise ForebayError(f"{name} has {count(workers, 'worker', 'workers')}, which would declare it again")
    if name in config.source.only_in_code:
        totals = await reports.totals()
        if left := sum(totals.get((name, state), 0) for state in (State.PENDING, State.SENDING, State.DEAD)):
            raise ForebayError(
                f"{name} has {count(left, 'task', 'tasks')} pending or dead; "
                f"run them, or end them with `forebay cancel {name} --all`, with and without --dead"
            )
    async with context.transaction() as transaction:
        await Declarations(transaction.ledger).remove(name)
        await transaction.record()
    return Result({"removed": name}, f"Removed {name}.")
