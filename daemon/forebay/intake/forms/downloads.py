"""Serves uploaded files at signed links. A submission's data holds the link in place of the file."""

from urllib.parse import quote

from aiohttp import web

from forebay.intake.forms.links import signature
from forebay.intake.http.context import AppContext, is_one_of
from forebay.intake.http.refusal import refuse
from forebay.ledger.submissions.payloads import Uploads
from forebay.model.submissions import Upload

# Uploads are untrusted, so these headers stop a browser from running an upload as a page of this site.
_SAFETY_HEADERS = {
    "Content-Security-Policy": "sandbox; default-src 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "private, no-store",
    "X-Robots-Tag": "noindex",
}


class Downloads:
    def __init__(self, context: AppContext) -> None:
        self._context = context

    def routes(self) -> list[web.RouteDef]:
        return [web.get("/f/{form}/files/{id}/{signature}/{name:.+}", self._download)]

    async def _download(self, request: web.Request) -> web.Response:
        name, upload_id, offered = (request.match_info[part] for part in ("form", "id", "signature"))
        form, upload = self._context.config.forms.get(name), None
        names = (name, *form.previous_names) if form else ()
        signatures = [signature(self._context.ledger.keys, each, upload_id) for each in names]
        if form and is_one_of(offered, signatures):
            upload = await Uploads(self._context.ledger).linked(upload_id, form.link_lifetime)
        if upload is None:
            raise refuse(404, "NOT_FOUND", "This link is wrong or has expired, or the file has been deleted.")
        return as_attachment(upload)


def as_attachment(upload: Upload) -> web.Response:
    disposition = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(upload.name, safe='')}"}
    return web.Response(body=upload.content, content_type=upload.content_type, headers=_SAFETY_HEADERS | disposition)
