"""Replies: JSON for programs, a plain page for people."""

from collections.abc import Mapping

import orjson
from aiohttp import web

from forebay.intake.forms.pages import refusal_page, texts_for, visitor_message
from forebay.intake.http.refusal import Refusal


def is_browser(request: web.Request) -> bool:
    """Whether a browser will show the reply to a person, as opposed to a script reading it."""
    before_html, is_html, _ = request.headers.get("Accept", "").partition("text/html")
    return bool(is_html) and not (
        "json" in before_html or "json" in request.content_type or "X-Requested-With" in request.headers
    )


def json_response(content: object, status: int = 200, headers: Mapping[str, str] | None = None) -> web.Response:
    return web.Response(body=orjson.dumps(content), status=status, headers=headers, content_type="application/json")


def refusal_response(request: web.Request, refusal: Refusal) -> web.Response:
    if is_browser(request):
        return refusal_page(request, refusal)
    # A page's script shows these messages to the visitor. The technical cause is in the Forebay-Error header.
    is_for_visitor = "Origin" in request.headers and request.path.startswith("/f/")
    errors = [
        {
            "code": each.code,
            "message": visitor_message(each, texts_for(request)) if is_for_visitor else each.message,
            "field": each.field,
        }
        for each in refusal.problems
    ]
    summary = " ".join(dict.fromkeys(str(each["message"]) for each in errors))
    return json_response({"error": summary, "errors": errors, **refusal.extra_json}, refusal.status, refusal.headers)
