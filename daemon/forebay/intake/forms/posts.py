"""`POST /f/{form}`: accepts one submission, without authentication."""

import asyncio
import hashlib
import math
import time
from typing import Any

from aiohttp import web
from yarl import URL

from forebay.config.forms import Form
from forebay.config.limits import Limits
from forebay.config.units import format_size
from forebay.intake.entries import empty, key_text, make_entry, require_size, run_time
from forebay.intake.forms.captcha import TOKEN_FIELDS, Verifier
from forebay.intake.forms.links import unsigned_path
from forebay.intake.forms.origins import (
    PAGE_FIELD,
    Page,
    allowed_redirect,
    is_own_page,
    origin_doubt,
    page_from_field,
    page_url,
    preflight,
)
from forebay.intake.forms.pages import TYPED, Typed, thanks_page
from forebay.intake.forms.visitors import IpAddress, RateLimit, typed_contact, visitor_address
from forebay.intake.http.bodies import NO_FILE, Pairs, Undecodable, UnwantedFiles, no_uploads, parse_body, raw_texts
from forebay.intake.http.charsets import undeclared_charset
from forebay.intake.http.context import AppContext, idempotency_key, key_conflict
from forebay.intake.http.refusal import Problem, Refusal, refuse
from forebay.intake.http.responses import is_browser, json_response
from forebay.model import exact_json
from forebay.model.reports import CHARSET
from forebay.model.states import Lane
from forebay.model.submissions import Entry, Receipt, Source, Upload, Verdict, source_of

RUN_AT = "Forebay-Run-At"
_CONTROL_FIELDS = frozenset(("_id", "_next", "_redirect", "_charset_", PAGE_FIELD))


class Posts:
    def __init__(self, context: AppContext, verifier: Verifier) -> None:
        self._context = context
        self._verifier = verifier
        public_url = context.config.server.public_url
        self._public_origin = str(URL(public_url).origin()) if public_url else None
        forms = context.config.forms.items()
        self._rate_limits = {name: RateLimit(form.rate_limit) for name, form in forms if form.rate_limit}
        # For each form, the fields that control Forebay and are not passed on to destinations.
        self._control_fields = {
            name: _CONTROL_FIELDS.union([form.honeypot], TOKEN_FIELDS if form.captcha else ()) for name, form in forms
        }

    def routes(self) -> list[web.RouteDef]:
        return [
            web.post("/f/{form}", self.post),
            web.options("/f/{form}", preflight),
            web.get("/f/{form}/thanks", self._thanks),
        ]

    async def post(self, request: web.Request, *, public: bool = True) -> web.Response:
        name, form = await self._context.form(request, public=public)
        return await self.accept(name, form, request, may_schedule=not public)

    async def accept(self, name: str, form: Form, request: web.Request, *, may_schedule: bool = False) -> web.Response:
        page: Page = request.headers
        doubt, pairs = origin_doubt(page, form, request, self._public_origin), None
        try:
            pairs, charset_doubt = await self._read(request, form)
            fields, controls = self._fields_and_controls(name, form, pairs)
            if PAGE_FIELD in controls:
                page = self._original_page(request, pairs)
                doubt = origin_doubt(page, form, request, self._public_origin)
            entry = self._entry(request, name, form, fields, controls.get("_id"), self._source(request, page, form))
            if honeypot_value := controls.get(form.honeypot):
                text = honeypot_value.name if isinstance(honeypot_value, Upload) else str(honeypot_value)
                entry.quarantine, entry.trap = "honeypot", text[:200].encode(errors="replace").decode()
            if RUN_AT in request.headers:
                if not may_schedule:
                    raise refuse(
                        400, "INVALID_RUN_AT", f"{RUN_AT} needs a token; post to /v1/forms/{name}/submissions."
                    )
                entry.run_at = run_time(request.headers[RUN_AT], RUN_AT, self._context.config.limits)
            store = self._store_within_limit if form.rate_limit else self._store
            receipt = await store(request, form, entry, controls, doubt or charset_doubt)
        except Exception as error:
            if pairs := error.pairs if isinstance(error, UnwantedFiles) else pairs:
                request[TYPED] = Typed(form, pairs, self._original_page(request, pairs))
            raise

        wanted = controls.get("_next") or controls.get("_redirect")
        next_url = allowed_redirect(page, form, wanted) or form.redirect or self._context.form_url(name, "thanks")
        if is_browser(request):
            return web.Response(status=303, headers={"Location": str(URL(next_url))})
        duplicate = receipt.verdict is Verdict.DUPLICATE
        return json_response({"id": receipt.id, "status": "received", "duplicate": duplicate, "next": next_url}, 202)

    async def _thanks(self, request: web.Request) -> web.Response:
        _, form = await self._context.form(request, public=True)
        site_url = page_url(request.headers)
        is_corrected = site_url and site_url.partition("?")[0].endswith(request.path.removesuffix("/thanks"))
        return thanks_page(form.texts, None if is_corrected else site_url)

    async def _store(
        self, request: web.Request, form: Form, entry: Entry, controls: dict[str, Any], doubt: str | None
    ) -> Receipt:
        if form.captcha and not entry.quarantine:
            address = self._address(request)
            entry.quarantine = await self._verifier.quarantine_reason(entry.form, form, controls, address)
        # A doubt about the page is the weakest reason, so that the owner can release all such posts without any spam.
        entry.quarantine = entry.quarantine or doubt
        receipt = await self._context.spool.store(entry)
        if receipt.verdict is Verdict.CONFLICT:
            raise Refusal(422, [each._replace(text="already_sent") for each in key_conflict().problems])
        return receipt

    async def _store_within_limit(
        self, request: web.Request, form: Form, entry: Entry, controls: dict[str, Any], doubt: str | None
    ) -> Receipt:
        limit, address, now = self._rate_limits[entry.form], self._address(request), time.monotonic()
        content = hash((entry.key, entry.comparable, entry.fingerprint)) if entry.key or entry.fingerprint else None
        if wait_s := math.ceil(limit.wait_s(address, now, content)):
            raise _too_often(wait_s)
        try:
            receipt = await self._store(request, form, entry, controls, doubt)
        except Exception:
            limit.settle(address, now, content, is_new=False)
            raise
        if receipt.verdict is Verdict.DUPLICATE or not self._context.spool.watch.fault:  # the spool merges only later
            limit.settle(address, now, content, is_new=receipt.verdict is not Verdict.DUPLICATE)
        return receipt

    async def _read(self, request: web.Request, form: Form) -> tuple[Pairs, str | None]:
        """Return the post's fields, and the reason to quarantine it if its charset is in doubt."""
        limits, content_type = self._context.config.limits, request.headers.get("Content-Type", "")
        multipart = content_type.lower().startswith("multipart/")
        uploads = multipart and form.uploads
        try:
            body = await self._context.admission.read_body(request, "upload_size" if uploads else "submission_size")
        except Refusal as refusal:
            if refusal.status != 413 or not multipart:
                raise
            raise _too_large(refusal.problems[0], limits.upload_size if uploads else None) from None
        try:
            if len(body) > limits.submission_size:
                return await asyncio.to_thread(parse_body, body, content_type, limits, uploads=uploads), None
            return parse_body(body, content_type, limits, uploads=uploads), None
        except Undecodable:
            if not _is_from_browser(request):  # a program can be fixed, and can send the post again
                raise
        return await asyncio.to_thread(_parse_in_undeclared_charset, body, content_type, limits, form)

    def _fields_and_controls(self, name: str, form: Form, pairs: Pairs) -> tuple[Pairs, dict[str, Any]]:
        fields, controls, control_fields = [], {}, () if form.verbatim else self._control_fields[name]
        for pair in [pair for pair in pairs if pair[1] is not NO_FILE] if form.uploads else pairs:
            if pair[0] not in control_fields:
                fields.append(pair)
            elif pair[1] not in ("", None):
                controls[pair[0]] = pair[1]
        return fields, controls

    def _entry(
        self, request: web.Request, name: str, form: Form, fields: Pairs, id_field: object, source: Source | None
    ) -> Entry:
        limits = self._context.config.limits
        key = idempotency_key(request) or key_text(id_field, "_id")
        uploads = tuple(value for _, value in fields if isinstance(value, Upload)) if form.uploads else ()
        links: dict[str, str] = {}
        if uploads:
            links = {upload.id: self._context.form_url(name, unsigned_path(upload)) for upload in uploads}
            fields = [(field, links[value.id] if isinstance(value, Upload) else value) for field, value in fields]
        entry = make_entry(name, form, limits, fields, key=key, lane=Lane(form.lane), source=source)
        if form.uploads:
            require_size(entry, limits)

        if not form.verbatim and _is_from_browser(request):
            if all(value == "" for _, value in fields):
                raise empty()
            if key is None and not entry.person:
                entry.typed_contact = typed_contact(exact_json.loads(entry.data_json), form)
            if key is None and entry.person:
                storage_name = self._context.ledger.names.forms.stored(name)
                entry.fingerprint = storage_name.encode() + _by_content(entry.data_json, uploads, links)
        if uploads:
            entry.uploads, entry.comparable = uploads, _by_content(entry.comparable, uploads, links)
        return entry

    def _original_page(self, request: web.Request, pairs: Pairs) -> Page:
        """Return the request headers (such as Origin and Referer) that identify the page with the original form.

        A post from Forebay's correction page carries those headers in the field `PAGE_FIELD`.
        """
        named = dict(pairs).get(PAGE_FIELD)
        is_corrected = named and is_own_page(request.headers, request, self._public_origin)
        return page_from_field(named) if is_corrected else request.headers

    def _source(self, request: web.Request, page: Page, form: Form) -> Source | None:
        url = page_url(page)
        if not form.record_visitor:
            return source_of(page=url) if url else None
        return source_of(page=url, ip=str(self._address(request) or ""), browser=request.headers.get("User-Agent"))

    def _address(self, request: web.Request) -> IpAddress | None:
        return visitor_address(request, self._context.config.server.trusted_proxies)


POSTS = web.AppKey("posts", Posts)  # the API reuses this handler for posts to private forms


def _is_from_browser(request: web.Request) -> bool:
    """A post from a page's script asks for JSON, but its Origin header shows that it came from a browser."""
    return "Origin" in request.headers or is_browser(request)


def _parse_in_undeclared_charset(
    body: bytes, content_type: str, limits: Limits, form: Form
) -> tuple[Pairs, str | None]:
    charset, is_settled = undeclared_charset(raw_texts(body, content_type, limits), form.country)
    return parse_body(
        body, content_type, limits, uploads=form.uploads, charset=charset
    ), None if is_settled else CHARSET


def _too_often(wait_s: int) -> Refusal:
    message = f"Too many posts (rate_limit). Please try again in {wait_s} s."
    unit_s, unit = (3600, "h") if wait_s > 7200 else (60, "min") if wait_s > 90 else (1, "s")
    problem = Problem("RATE_LIMITED", message, None, "too_often", {"wait": f"{math.ceil(wait_s / unit_s)} {unit}"})
    return Refusal(429, [problem], {"Retry-After": str(wait_s)})


def _too_large(problem: Problem, upload_size: int | None) -> Refusal:
    """The refusal of an oversized multipart body. Its wording assumes that a file is the cause."""
    if upload_size is None:
        return Refusal(413, [*no_uploads().problems, problem._replace(text="no_files")])
    limit = {"limit": format_size(upload_size)}
    return Refusal(413, [problem._replace(code="FILES_TOO_BIG", text="file_too_large", values=limit)])


def _by_content(data_json: bytes, uploads: tuple[Upload, ...], links: dict[str, str]) -> bytes:
    """Replace each upload's link with its file's hash and name, so that repeated posts compare equal.

    Every link is unique, so the links themselves would make repeats differ.
    """
    for upload in uploads:
        digest = hashlib.sha256(upload.content).hexdigest()
        data_json = data_json.replace(links[upload.id].encode(), f"{digest} {upload.name}".encode())
    return data_json
