"""Stands in for the web site that hosts a form."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from string import Template

from aiohttp import web

from forebay.local.base import HOST, free_port


@asynccontextmanager
async def serve_form(action: str) -> AsyncIterator[str]:
    """Serve a page whose form posts to `action`, and yield its address."""
    html = Template(Path(__file__).with_name("form.html").read_text()).substitute(action=action)

    async def show_form(_: web.Request) -> web.Response:
        return web.Response(text=html, content_type="text/html")

    app = web.Application()
    app.router.add_get("/", show_form)
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    try:
        port = free_port(preferred=8000)
        await web.TCPSite(runner, HOST, port).start()
        yield f"http://{HOST}:{port}/"
    finally:
        await runner.cleanup()
