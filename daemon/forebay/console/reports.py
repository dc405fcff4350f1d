"""The pages that report on leads, and on the mismatches that a scheduled reconcile has found."""

import asyncio
from datetime import UTC, datetime

from aiohttp import web

from forebay.console.views import CONTEXT, SIGNED_IN, form_of, go_back, id_from, render
from forebay.model.local_time import day_start
from forebay.operations.actions.mismatches import dismiss_mismatches, mismatches, repair_mismatches
from forebay.operations.actions.report import Report, report
from forebay.operations.arguments import LONGEST_PAGE
from forebay.operations.context import Context

_WAIT_S = 0.1  # a report that takes longer shows its progress
_MOST_ROWS_SHOWN = 500
_MOST_RUNS_KEPT = 20
_DAYS = {"1": "Today", "7": "Last 7 days", "30": "Last 30 days", "all": "All that is stored"}
_GROUPINGS = {"day": "Day", "form": "Form", "day,form": "Day and form", "": "The field alone"}
_DEFAULTS = {"days": "7", "by": "day", "field": "", "form": ""}


class _Run:
    """A report that is being made in the background, or is finished."""

    def __init__(self, context: Context, choices: dict[str, str]) -> None:
        self.choices = choices
        self.read = self.total = 0
        self.started_at = datetime.now(UTC)
        by = [*filter(None, choices["by"].split(",")), *([f"data.{choices['field']}"] if choices["field"] else [])]
        forms = [choices["form"]] if choices["form"] else None
        since = None if choices["days"] == "all" else day_start(int(choices["days"]) - 1)
        self.task: asyncio.Task[Report] = asyncio.create_task(
            report(context, by or ["form"], forms, since, kind="csv", watcher=self._advance)
        )
        # Mark an error as handled, since the user may have left the page that would show the error.
        self.task.add_done_callback(lambda task: task.cancelled() or task.exception())

    def _advance(self, read: int, total: int) -> None:
        self.read, self.total = read, total


class ReportPages:
    def __init__(self) -> None:
        self._runs: dict[str, _Run] = {}  # each sign-in's latest report

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/reports", self._page),
            web.get("/reports.csv", self._csv),
            web.get("/mismatches", _mismatches),
            web.post("/mismatches/{action:repair|dismiss}", _decide),
        ]

    async def _page(self, request: web.Request) -> web.Response:
        run = self._run_for(request, reuse_finished="X-Refresh" in request.headers)
        await asyncio.wait([run.task], timeout=_WAIT_S)
        context = request[CONTEXT]
        return render(
            request,
            "reports",
            run=run,
            report=run.task.result() if run.task.done() and not run.task.cancelled() else None,
            forms=[name for name in context.config.forms if context.actor.sees(name)],
            days=_DAYS,
            groupings=_GROUPINGS,
            most_rows=_MOST_ROWS_SHOWN,
        )

    async def _csv(self, request: web.Request) -> web.Response:
        task = self._run_for(request, reuse_finished=True).task
        await asyncio.wait([task])
        if task.cancelled():
            raise web.HTTPConflict(reason="Another report was started before this one had finished")
        headers = {"Content-Disposition": 'attachment; filename="report.csv"', "Cache-Control": "no-store"}
        return web.Response(body=task.result().body(), content_type=Report.content_type, headers=headers)

    def _run_for(self, request: web.Request, *, reuse_finished: bool) -> _Run:
        choices = {name: request.query.get(name, default).strip() for name, default in _DEFAULTS.items()}
        if choices["days"] not in _DAYS or choices["by"] not in _GROUPINGS or not choices["field"].isprintable():
            raise web.HTTPBadRequest(reason="There is no such report")
        sign_in = request[SIGNED_IN].csrf
        run = self._runs.pop(sign_in, None)
        if not run or run.choices != choices or (run.task.done() and (run.task.exception() or not reuse_finished)):
            if run:
                run.task.cancel()
            run = _Run(request[CONTEXT], choices)
        self._runs[sign_in] = run
        if len(self._runs) > _MOST_RUNS_KEPT:
            self._runs.pop(next(iter(self._runs))).task.cancel()
        return run


async def _mismatches(request: web.Request) -> web.Response:
    return render(request, "mismatches", rows=await mismatches(request[CONTEXT], LONGEST_PAGE), most=LONGEST_PAGE)


async def _decide(request: web.Request) -> web.Response:
    form = await form_of(request)
    decide = repair_mismatches if request.match_info["action"] == "repair" else dismiss_mismatches
    return go_back(form, (await decide(request[CONTEXT], [id_from(form.get("key", ""))])).summary())
