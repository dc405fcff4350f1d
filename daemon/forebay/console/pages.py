"""The console's routes, and its overview, destination, schedule and audit pages."""

from typing import Any

from aiohttp import web

from forebay.config.settings import Config
from forebay.console import actions, bulk, dead, inbox, preview, spam, submissions
from forebay.console.auth import Auth
from forebay.console.batches import BatchPages
from forebay.console.charts import charts_for
from forebay.console.reports import ReportPages
from forebay.console.views import CONTEXT, link, render, time_in
from forebay.ledger import Ledger
from forebay.operations.actions.access import audit_choices, audit_log
from forebay.operations.actions.overview import overview, with_alerts
from forebay.operations.actions.schedules import schedules
from forebay.operations.sessions import Sessions
from forebay.operations.status.report import Status
from forebay.spool.watch import Watch

_AUDIT_PAGE = 100


def add_console(admin: web.Application, config: Config, ledger: Ledger, sessions: Sessions, watch: Watch) -> None:
    """Add the console's routes to `admin`. Routes that `admin` already has stay open; all others need a sign-in."""
    auth = Auth(config, ledger, sessions, watch, open_resources=list(admin.router.resources()))
    admin.middlewares.append(auth.middleware)
    admin.add_routes([*auth.routes(), *Pages(config).routes(), *actions.routes(), *bulk.routes()])


class Pages:
    def __init__(self, config: Config) -> None:
        self._config = config

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/", self._overview),
            web.get("/destinations/{name}", self._destination),
            web.get("/schedules", self._schedules),
            web.get("/audit", self._audit_log),
            *inbox.routes(),
            *preview.routes(),
            *submissions.routes(),
            *spam.routes(),
            *dead.routes(),
            *BatchPages().routes(),
            *ReportPages().routes(),
        ]

    async def _overview(self, request: web.Request) -> web.Response:
        if request[CONTEXT].actor.forms is not None:  # the overview concerns every form
            return web.Response(status=303, headers={"Location": "/submissions"})
        report = await overview(request[CONTEXT])
        return render(
            request,
            "overview",
            report=report,
            rows=_rows(report),
            findings=with_alerts(report),
            charts=await charts_for(request),
        )

    async def _destination(self, request: web.Request) -> web.Response:
        name, report = request.match_info["name"], await overview(request[CONTEXT])
        if not (rows := _rows(report, only=name)):
            raise web.HTTPNotFound(reason="There is no such destination")
        settings = self._config.destinations.get(name)
        forms = [form for form, each in self._config.forms.items() if name in each.destinations]
        return render(
            request,
            "destination",
            row=rows[0],
            findings=[pair for pair in with_alerts(report) if name in pair[0].destinations],
            received=[each for form, each in report["received"].items() if form in forms],
            settings=settings,
            account=settings and self._config.integrations[settings.integration],
            owner=self._config.alerts.owners.of("integration", rows[0]["integration"]),
            charts=await charts_for(request, name),
        )

    async def _schedules(self, request: web.Request) -> web.Response:
        return render(request, "schedules", states=await schedules(request[CONTEXT]), settings=self._config.schedules)

    async def _audit_log(self, request: web.Request) -> web.Response:
        filters = {name: request.query.get(name, "").strip() or None for name in ("actor", "action", "subject")}
        entries = await audit_log(request[CONTEXT], _AUDIT_PAGE + 1, **filters, before=time_in(request.query, "before"))
        actors, done = await audit_choices(request[CONTEXT])
        before = len(entries) > _AUDIT_PAGE and entries[_AUDIT_PAGE - 1]["at"].isoformat()
        return render(
            request,
            "audit",
            entries=entries[:_AUDIT_PAGE],
            filters=filters,
            older=before and link("/audit", **filters, before=before),
            actors=actors,
            actions=done,
            config=self._config,
        )


def _rows(report: Status, only: str | None = None) -> list[dict[str, Any]]:
    """Each destination with its integration's state. The order is fixed, so that a refresh moves no button."""
    return [
        each | {"name": name, "account": report["integrations"].get(each["integration"], {})}
        for name, each in report["destinations"].items()
        if (name == only if only else each["diagnosis"])
    ]
