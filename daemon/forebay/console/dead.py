"""The page of dead letters, and its buttons for the ticked deliveries."""

from functools import partial
from typing import cast
from urllib.parse import quote

from aiohttp import web
from yarl import URL

from forebay.broker.topology import DEAD, Topology
from forebay.console.bulk import report_bulk
from forebay.console.views import CONTEXT, form_of, go_back, id_from, render
from forebay.operations.actions.controls import Decision, resolve
from forebay.operations.actions.dead_letters import MOST_READ, dead_letters
from forebay.operations.actions.replay import replay
from forebay.operations.arguments import selection
from forebay.operations.context import Context, Role
from forebay.operations.status.diagnosis import REMEDIES

_USUAL_AMQP_PORTS = (None, 5671, 5672)
_WATCHED_S = 3


def routes() -> list[web.RouteDef]:
    return [web.get("/dead", _page), web.post("/dead/ticked/{action:replay|delivered|cancelled}", _act_on_ticked)]


async def _page(request: web.Request) -> web.Response:
    found = await dead_letters(request[CONTEXT], request.query.get("destination") or None)
    queue_url = partial(_queue_url, request[CONTEXT])
    return render(request, "dead", found=found, most_read=MOST_READ, remedies=REMEDIES, queue_url=queue_url)


async def _act_on_ticked(request: web.Request) -> web.Response:
    context, form, action = request[CONTEXT], await form_of(request), request.match_info["action"]
    context.require(Role.OPERATOR)
    if not (keys := [id_from(name) for name, value in form.items() if value == "ticked"]):
        return go_back(form, "No delivery was ticked.", tone="warn")
    if action == "replay":
        return report_bulk(
            form, await replay(context, form.get("destination", ""), selection(keys), timeout_s=_WATCHED_S)
        )
    return go_back(form, (await resolve(context, keys, cast(Decision, action))).summary())


def _queue_url(context: Context, destination: str) -> str | None:
    """The dead queue in RabbitMQ's UI. None if the AMQP port is unusual and `management_url` is not set."""
    broker = context.config.broker
    node, site = URL(broker.url[0].get_secret_value()), broker.management_url
    if not site and node.explicit_port in _USUAL_AMQP_PORTS:
        site = str(URL.build(scheme="http", host=node.host or "", port=15672))
    queue = Topology(broker.prefix).queue(context.ledger.names.destinations.stored(destination), DEAD)
    return site and f"{site.rstrip('/')}/#/queues/{quote(node.path[1:] or '/', safe='')}/{queue}"
