"""The routes of the public HTTP listener."""

from collections.abc import Awaitable, Mapping
from functools import partial

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from forebay.config.forms import Form
from forebay.config.previous_names import Renamable, present_name, renames_in
from forebay.config.settings import Config
from forebay.intake.forms.captcha import Verifier
from forebay.intake.forms.downloads import Downloads
from forebay.intake.forms.origins import with_cors
from forebay.intake.forms.pages import TEXTS
from forebay.intake.forms.posts import POSTS, Posts
from forebay.intake.http.context import AppContext
from forebay.intake.opt_outs import OptOutRoutes
from forebay.intake.webhooks.routes import Webhooks
from forebay.telemetry import tracing


def public_app(context: AppContext) -> web.Application:
    app = web.Application(middlewares=[_visitors_middleware(context.config), context.admission.middleware])
    if tracing.tracer:
        app.middlewares.insert(0, tracing.tracer.middleware)
    if renames_in(context.config):
        app.middlewares.insert(0, _previous_names_middleware(context.config))
    verifier = Verifier()
    app[POSTS] = Posts(context, verifier)
    for part in (
        app[POSTS],
        Downloads(context),
        Webhooks(context),
        OptOutRoutes(context),
    ):
        app.add_routes(part.routes())
    if not tracing.tracer:
        app[SHORTCUTS] = _shortcuts_to_forms(context, app[POSTS])
    app.on_cleanup.append(lambda _: verifier.close())
    return app


def _shortcuts_to_forms(context: AppContext, posts: Posts) -> dict[str, Handler]:
    """A handler for each public form, already wrapped in the middlewares, so that posts can skip the slow router."""

    def bound_to(name: str, form: Form) -> Handler:
        admitted = partial(context.admission.middleware, handler=partial(posts.accept, name, form))
        return partial(_for_visitor_of, form, admitted)

    return {f"/f/{name}": bound_to(name, form) for name, form in context.config.forms.items() if form.public}


def _visitors_middleware(config: Config) -> Middleware:
    """Find the form that a URL names, even if no route matches the URL, as when a link was cut short."""

    @web.middleware
    def middleware(request: web.Request, handler: Handler) -> Awaitable[web.StreamResponse]:
        section, name = [*request.path.split("/"), "", ""][1:3]
        if section == "unsubscribe":
            name = request.query.get("form", name)  # links in mail that was sent by release 0.2 have `?form=`
        form = config.forms.get(present_name(name, config.forms)) if section in ("f", "unsubscribe") else None
        request[TEXTS] = form.texts if form else config.texts
        return with_cors(form, handler, request) if section == "f" else handler(request)

    return middleware


def _for_visitor_of(form: Form, handler: Handler, request: web.Request) -> Awaitable[web.StreamResponse]:
    request[TEXTS] = form.texts
    return with_cors(form, handler, request)


def _previous_names_middleware(config: Config) -> Middleware:
    """Translate the previous name of a renamed form, integration or job in URLs.

    Pages, vendors and workers then keep working after a rename.
    """
    groups: dict[str, Mapping[str, Renamable]] = {
        "form": config.forms,
        "integration": config.integrations,
        "name": config.destinations,  # the job's name in a worker's URL
    }

    @web.middleware
    async def middleware(request: web.Request, handler: Handler) -> web.StreamResponse:
        parts = request.match_info
        parts.update({part: present_name(parts[part], groups[part]) for part in groups.keys() & parts.keys()})
        return await handler(request)

    return middleware


# POST handlers by path. The listener calls these directly, bypassing the application's router and middlewares.
SHORTCUTS = web.AppKey("shortcuts", dict[str, Handler])
