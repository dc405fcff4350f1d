"""A TCP proxy on loopback, which lets the drill cut only its own instances off from a server."""

import asyncio
from contextlib import suppress
from typing import Self

from forebay.rehearsal.loopback import HOST


class Proxy:
    def __init__(self, host: str, port: int) -> None:
        self._target = host, port
        self._writers: set[asyncio.StreamWriter] = set()
        self.refusing = False

    async def __aenter__(self) -> Self:
        self._server = await asyncio.start_server(self._serve, HOST, 0)
        self.port: int = self._server.sockets[0].getsockname()[1]
        return self

    async def __aexit__(self, *_: object) -> None:
        self._server.close()
        self.cut()

    def cut(self) -> None:
        for writer in self._writers:
            writer.transport.abort()
        self._writers.clear()

    async def _serve(self, from_client: asyncio.StreamReader, to_client: asyncio.StreamWriter) -> None:
        with suppress(OSError):
            if not self.refusing:
                from_server, to_server = await asyncio.open_connection(*self._target)
                self._writers |= {to_client, to_server}
                await asyncio.gather(
                    self._pipe(from_client, to_server, is_reply=False),
                    self._pipe(from_server, to_client, is_reply=True),
                )
        to_client.transport.abort()

    async def _pipe(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, *, is_reply: bool) -> None:
        with suppress(OSError):
            while data := await reader.read(1 << 16):
                if await self._lets_through(is_reply) and not writer.is_closing():
                    writer.write(data)
        if await self._lets_through(is_reply=False):
            writer.close()

    async def _lets_through(self, is_reply: bool) -> bool:
        return True
