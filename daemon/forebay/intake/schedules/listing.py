"""Fetches a schedule's items from a JSON API, page by page."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing
from typing import Any, NamedTuple

import structlog
from yarl import URL

from forebay.config.schedules import Source
from forebay.connectors.net.pages import Page, PageRequest, page_of
from forebay.connectors.net.transport import Request, Transport
from forebay.intake.entries import sharing_the_loop
from forebay.model import exact_json
from forebay.model.answers import as_text
from forebay.model.clock import backoff
from forebay.model.errors import ForebayError, Unavailable
from forebay.model.outcomes import Failed, NotDone, Throttled

log = structlog.get_logger()

# Asks the instance that owns the named integration to fetch a page.
FetchPage = Callable[[str, PageRequest], Awaitable[Page]]

_TRIES = 5
_LONGEST_WAIT_S = 300
_MISSING = object()


class SourceFault(ForebayError):
    """The listing could not be read. The message quotes neither a URL nor a reply."""


class DirectPages:
    """Fetches pages for a source that names no integration."""

    def __init__(self, source: Source, largest: int) -> None:
        self._transport = Transport(source.timeout, source.ca_file, longest_reply=largest)
        self.has_repeated_a_failure = False

    async def get(self, request: PageRequest) -> Page:
        url, body, tried = URL(request.address), None if request.body is None else request.body.encode(), 0
        while True:
            tried += 1
            try:
                reply = await self._transport.call(Request(request.method, url, request.headers, body, harmless=True))
                return page_of(url, reply)
            except NotDone as outcome:
                if tried == _TRIES or not isinstance(outcome, Failed | Throttled):
                    raise SourceFault(outcome.cause) from None
                self.has_repeated_a_failure |= isinstance(outcome, Failed)
                wait_s = backoff(tried, 0.5, _LONGEST_WAIT_S) if outcome.wait_s is None else outcome.wait_s
            await asyncio.sleep(min(wait_s, _LONGEST_WAIT_S))

    async def aclose(self) -> None:
        await self._transport.aclose()


class IntegrationPages:
    """Fetches pages through an integration's owner, which is the only instance that may call its API."""

    has_repeated_a_failure = False  # the owner also repeats failed requests, but does not report doing so

    def __init__(self, integration: str, fetch_page: FetchPage) -> None:
        self._integration = integration
        self._fetch_page = fetch_page

    async def get(self, request: PageRequest) -> Page:
        try:
            return await self._fetch_page(self._integration, request)
        except Unavailable:
            raise
        except ForebayError as error:
            raise SourceFault(str(error)) from None

    async def aclose(self) -> None:
        """There is no connection to close."""


class _Position(NamedTuple):
    """The URL and the JSON body that ask for one page."""

    address: str
    body: dict[str, Any] | None

    def parameter(self, name: str) -> Any:
        return URL(self.address).query.get(name, _at(self.body, name))

    def with_parameter(self, name: str, value: Any) -> "_Position":
        """Return a copy with a paging parameter set.

        The parameter goes in the body, unless there is no body or the URL already has that parameter.
        """
        url = URL(self.address)
        if self.body is None or name in url.query:
            return self._replace(address=str(url.update_query({name: str(value)})))
        return self._replace(body=_with_value_at(self.body, name, value))


class Listing:
    def __init__(self, source: Source, pages: DirectPages | IntegrationPages, largest_page: int) -> None:
        self._source = source
        self._pages = pages
        self._largest_page = largest_page
        self._counter = source.page_parameter or source.offset_parameter

    async def items(
        self, address: str, body: dict[str, Any] | None = None
    ) -> AsyncGenerator[tuple[str, dict[str, Any]], None]:
        """Yield each item's id and fields once, even if the list shifts and shows an item on two pages."""
        ids, requested = set[str](), set[bytes]()
        position: _Position | None = _Position(address, body)
        async with aclosing(self._pages) as pages:
            while position:
                if not (is_first := not requested):
                    await asyncio.sleep(1 / self._source.rate.per_second)
                page = await pages.get(self._request(position))
                position = position._replace(address=str(page.url))
                requested.add(exact_json.dumps(list(position)))
                content = await self._content(page, is_first)
                listed, known = self._listed(content, is_first), len(ids)
                async for item_id, fields in sharing_the_loop(map(self._identified, listed)):
                    if item_id not in ids:
                        ids.add(item_id)
                        yield item_id, fields
                has_new_items = len(ids) > known
                if self._counter:
                    position = self._next_by_counting(position, len(listed), has_new_items)
                    continue
                position = self._next_by_pointer(position, page, content)
                # A scroll cursor is the same for every page, so a request may repeat for as long as it brings items.
                if position and exact_json.dumps(list(position)) in requested:
                    if pages.has_repeated_a_failure:
                        raise SourceFault("a request failed, and the API's scroll cursor may have moved past its page")
                    if not has_new_items:
                        return

    def _request(self, position: _Position) -> PageRequest:
        body = None if position.body is None else exact_json.dumps(position.body).decode()
        return PageRequest(position.address, self._source.request_headers, self._source.request_method, body)

    async def _content(self, page: Page, is_first: bool) -> Any:
        """The page's JSON, or None if the reply says only that there is nothing more."""
        if page.status >= 400:
            # When Forebay counts pages itself, an error status may just mean the end of the list. But if the API itself
            # offered this page, a refusal means that items are missing, for example because a cursor has expired.
            if is_first or not self._counter:
                raise SourceFault(f"HTTP {page.status}")
            log.info("a listing ended with an error status", status=page.status)
            return None
        if len(page.body) > self._largest_page:
            raise SourceFault("a page is larger than limits.batch_size")
        if page.status == 204 or (page.status == 200 and not is_first and not page.body.strip()):
            return None
        try:
            return await asyncio.to_thread(exact_json.loads, page.body)
        except (ValueError, RecursionError):
            raise SourceFault("the reply is not JSON") from None

    def _listed(self, content: Any, is_first: bool) -> list[Any]:
        """The page's items. Many APIs send null, or omit the key, in place of an empty list."""
        listed = _at(content, self._source.items_field, _MISSING)
        if isinstance(listed, list):
            return listed
        if content is None or content in ([], {}):
            return []
        if isinstance(content, dict) and (listed is None or listed is _MISSING):
            if content.get("error") or content.get("errors") or any(content.get(n) is False for n in ("ok", "success")):
                raise SourceFault("the reply reports an error, and has no list at items_field")
            # On the first page, other content in place of the key may mean that items_field is misspelt.
            has_other_content = any(isinstance(each, str | list | dict) for each in content.values())
            if listed is None or not (is_first and has_other_content):
                return []
        raise SourceFault("the reply has no list at items_field")

    def _identified(self, item: Any) -> tuple[str, dict[str, Any]]:
        fields = item if isinstance(item, dict) else {"id": item}
        if not (item_id := as_text(_at(item, self._source.id_field) if item is fields else item).strip()):
            raise SourceFault("an item has nothing at id_field")
        return item_id, fields

    def _next_by_counting(self, position: _Position, count: int, has_new_items: bool) -> _Position | None:
        """Return the request for the next page number or offset, or None at the end of the list.

        Past the last page, some APIs send no items, and others send the last page again.
        """
        assert self._counter
        number = int(position.parameter(self._counter) or 0)
        if self._source.offset_parameter:
            return position.with_parameter(self._counter, number + count) if has_new_items else None
        # An API may count its pages from 0 or from 1, so page 1 is always requested, and may repeat the first page.
        if has_new_items or (number == 1 and count):
            return position.with_parameter(self._counter, number + 1)
        return None

    def _next_by_pointer(self, position: _Position, page: Page, content: Any) -> _Position | None:
        source = self._source
        if not (pointer := _at(content, source.next_field) if source.next_field else page.next_link):
            return None
        if source.cursor_parameter:
            return position.with_parameter(source.cursor_parameter, pointer)
        following = page.url.join(URL(str(pointer)))
        if following.origin() != page.url.origin():
            raise SourceFault("the next page is on another host, which must not see the credentials")
        return position._replace(address=str(following))


def _at(value: Any, path: str, missing: Any = None) -> Any:
    """The value at a dotted path. A single name may also hold dots, as "@odata.nextLink" does."""
    if not path or value is None:
        return value
    if not isinstance(value, dict):
        return missing
    if path in value:
        return value[path]
    name, _, rest = path.partition(".")
    return _at(value[name], rest, missing) if name in value else missing


def _with_value_at(table: dict[str, Any], path: str, value: Any) -> dict[str, Any]:
    """Return a copy of the dict `table`, with `value` set at a dotted path."""
    name, _, rest = path.partition(".")
    if path in table or not rest:
        return table | {path: value}
    return table | {name: _with_value_at(table.get(name) or {}, rest, value)}
