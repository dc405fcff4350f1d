"""The console's page that previews a destination's requests."""

from aiohttp import web

from forebay.console.views import CONTEXT, form_of, render, selection_in
from forebay.operations.actions.preview import LONGEST_PROPOSAL, preview
from forebay.operations.declaration import BadArguments
from forebay.operations.preview_text import conclusions, lines_of

_PATH = "/destinations/{name}/preview"


def routes() -> list[web.RouteDef]:
    return [web.get(_PATH, _preview), web.post(_PATH, _preview)]


async def _preview(request: web.Request) -> web.Response:
    """Values are revealed, and a proposal is tried, only for a POST. So no link can cause an audited action."""
    context, name, is_post = request[CONTEXT], request.match_info["name"], request.method == "POST"
    fields = await form_of(request) if is_post else dict(request.query)
    proposal, reveal = fields.get("with", "") if is_post else "", is_post and bool(fields.get("reveal"))
    selection, report, problem = selection_in(fields), None, ""
    if len(proposal) > LONGEST_PROPOSAL:
        raise web.HTTPBadRequest(reason="That configuration is too long")
    try:
        report = await preview(context, name, selection, reveal=reveal, proposal=proposal if proposal.strip() else None)
    except BadArguments as error:
        problem = str(error)
    return render(
        request,
        "preview",
        status=422 if problem else 200,
        name=name,
        forms=[form for form in context.config.forms if context.actor.sees(form)],
        selection=selection,
        proposal=proposal,
        problem=problem,
        conclusions=conclusions(report) if report else [],
        rows=[(row, lines_of(row)) for row in report["submissions"] if row.get("changes", True)] if report else [],
        revealed=reveal,
    )
