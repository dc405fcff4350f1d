"""Fetches a schedule's items, page by page."""

import asyncio
import base64
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from typing import Any

from yarl import URL

from forebay.config.schedules import Source
from forebay.connectors.net.pages import Page, page_of
from forebay.connectors.net.transport import Request, Transport
from forebay.intake.entries import sharing_the_loop
from forebay.ledger import Ledger
from forebay.ledger.cluster.owner_requests import OwnerRequests
from forebay.model import exact_json
from forebay.model.answers import as_text
from forebay.model.errors import ForebayError
from forebay.model.outcomes import Failed, NotDone, Throttled

_TRIES = 5
_LONGEST_WAIT_S = 300
_POLL_S = 0.05


class SourceFault(ForebayError):
    """Its text quotes neither a URL nor a reply."""


class DirectPages:
    def __init__(self, source: Source, largest: int) -> None:
        self._headers = source.request_headers
        self._transport = Transport(source.timeout, source.ca_file, longest_reply=largest)

    async def get(self, address: str) -> Page:
        url, tried = URL(address), 0
        while True:
            tried += 1
            try:
                return page_of(url, await self._transport.call(Request("GET", url, self._headers, harmless=True)))
            except NotDone as outcome:
                if tried == _TRIES or not isinstance(outcome, Failed | Throttled):
                    raise SourceFault(outcome.cause) from None
                wait_s = 2**tried / 4 if outcome.wait_s is None else outcome.wait_s
            await asyncio.sleep(min(wait_s, _LONGEST_WAIT_S))

    async def aclose(self) -> None:
        await self._transport.aclose()


class IntegrationPages:
    """Only an integration's owner may call its API, so each page is a request to it."""

    def __init__(self, source: Source, integration: str, ledger: Ledger) -> None:
        self._headers = source.request_headers
        self._integration = integration
        self._requests = OwnerRequests(ledger)

    async def get(self, address: str) -> Page:
        request_id = await self._requests.ask(self._integration, {"page": address, "headers": self._headers})
        with suppress(TimeoutError):
            async with asyncio.timeout(_LONGEST_WAIT_S):
                while (answer := await self._requests.collect(request_id)) is None:
                    await asyncio.sleep(_POLL_S)
                if "error" in answer:
                    raise SourceFault(answer["error"])
                return Page(URL(answer["url"], encoded=True), base64.b64decode(answer["body"]), answer["next_link"])
        raise SourceFault(f"no instance has fetched the page from {self._integration}")

    async def aclose(self) -> None:
        """It holds nothing open."""


class Listing:
    def __init__(self, source: Source, pages: DirectPages | IntegrationPages, largest_page: int) -> None:
        self._source = source
        self._pages = pages
        self._largest_page = largest_page

    async def items(self, first: str) -> AsyncGenerator[tuple[str, dict[str, Any]], None]:
        """Each item's id and fields, once, although a list that shifts may show it on two pages."""
        source, ids, visited = self._source, set[str](), set[str]()
        address: str | None = first
        async with aclosing(self._pages) as pages:
            while address and address not in visited:
                if visited:
                    await asyncio.sleep(1 / source.rate.per_second)
                page = await pages.get(address)
                visited |= {address, str(page.url)}
                content = await self._parse(page.body)
                if not isinstance(listed := _at(content, source.items_field), list):
                    raise SourceFault("the reply has no list at items_field")
                known = len(ids)
                async for item_id, fields in sharing_the_loop(map(self._identified, listed)):
                    if item_id not in ids:
                        ids.add(item_id)
                        yield item_id, fields
                # Asked for a page past the end, some APIs give none, and others the last one again.
                is_past_the_end = (source.page_parameter or source.offset_parameter) and len(ids) == known
                following = None if is_past_the_end else self._next(page, content, len(listed))
                address = str(following) if following else None

    async def _parse(self, body: bytes) -> Any:
        if len(body) > self._largest_page:
            raise SourceFault("a page is larger than limits.batch_size")
        try:
            return await asyncio.to_thread(exact_json.loads, body)
        except (ValueError, RecursionError):
            raise SourceFault("the reply is not JSON") from None

    def _identified(self, item: Any) -> tuple[str, dict[str, Any]]:
        fields = item if isinstance(item, dict) else {"id": item}
        if not (item_id := as_text(_at(item, self._source.id_field) if item is fields else item).strip()):
            raise SourceFault("an item has nothing at id_field")
        return item_id, fields

    def _next(self, page: Page, content: Any, listed: int) -> URL | None:
        source, url = self._source, page.url
        if name := source.page_parameter:
            return url.update_query({name: int(url.query.get(name, 1)) + 1})
        if name := source.offset_parameter:
            return url.update_query({name: int(url.query.get(name, 0)) + listed})
        if not (pointer := _at(content, source.next_field) if source.next_field else page.next_link):
            return None
        if source.cursor_parameter:
            return url.update_query({source.cursor_parameter: str(pointer)})
        following = url.join(URL(str(pointer)))
        if following.origin() != url.origin():
            raise SourceFault("the next page is on another host, which must not see the credentials")
        return following


def _at(value: Any, path: str) -> Any:
    """A name may itself hold dots, as "@odata.nextLink" does."""
    if not path:
        return value
    if not isinstance(value, dict):
        return None
    name, _, rest = path.partition(".")
    return value[path] if path in value else _at(value.get(name), rest)
