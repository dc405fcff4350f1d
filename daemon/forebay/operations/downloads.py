"""Sends an operation's `Download` as an HTTP reply, for the API and the console."""

from collections.abc import Mapping
from contextlib import suppress

import structlog
from aiohttp import web

from forebay.model.errors import ForebayError
from forebay.operations.declaration import Download

log = structlog.get_logger()


async def send_download(request: web.Request, download: Download, headers: Mapping[str, str]) -> web.StreamResponse:
    """Stream a file. An error before its first chunk is raised, so that the caller can answer with a status.

    A later error, such as a database outage, cuts the connection, so that no client takes the file for a complete one.
    """
    body = download.body()
    first = await anext(body, b"")
    response = web.StreamResponse(headers={**headers, "Content-Type": download.content_type})
    with suppress(ConnectionError):  # the client has gone
        await response.prepare(request)
        try:
            await response.write(first)
            async for chunk in body:
                await response.write(chunk)
        except ForebayError as error:
            log.warning("download broken off", path=request.path, error=str(error))
            if request.transport:
                request.transport.close()
    return response
