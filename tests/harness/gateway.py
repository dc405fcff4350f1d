"""Real nginx on loopback, in front of an API that runs as a process of its own, so that it can be killed."""

import shutil
import sys
from collections import Counter

from forebay.local.process import Process
from scripts.servers import free_port

_API = """
import asyncio, sys
from aiohttp import web

async def take(request):
    if request.method == "POST":
        print((await request.json())["id"], file=log, flush=True)
        await asyncio.sleep(0.05)
    return web.Response()

log, app = open(sys.argv[2], "a"), web.Application()
app.router.add_route("*", "/", take)
web.run_app(app, host="127.0.0.1", port=int(sys.argv[1]), print=lambda _: print("listening", flush=True))
"""


def start_nginx(folder, servers):
    """Run nginx with these `server` blocks. The caller kills the process."""
    temporary = "".join(f"{kind}_temp_path {folder};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (config := folder / "nginx.conf").write_text(f"""
        daemon off; master_process off; pid {folder}/nginx.pid; error_log stderr notice; events {{}}
        http {{ access_log off; {temporary}
            {servers}
        }}
    """)
    program = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
    assert program, "this test needs nginx"
    nginx = Process("nginx", [program, "-e", "stderr", "-c", config], log=folder / "nginx.log")
    nginx.wait_until((folder / "nginx.pid").exists)
    return nginx


class Gateway:
    def __init__(self, folder):
        self._folder, self._acted = folder, folder / "acted"
        self._port, self._api_port = free_port(), free_port()
        self._upstream = f"http://127.0.0.1:{self._api_port}"
        self.url, self._api, self._starts = f"http://127.0.0.1:{self._port}", None, 0
        self._acted.touch()

    def __enter__(self):
        server = f"server {{ listen 127.0.0.1:{self._port}; location / {{ proxy_pass {self._upstream}; }} }}"
        self._nginx = start_nginx(self._folder, server)
        return self

    def __exit__(self, *_):
        self._nginx.kill()
        self.kill_api()

    def start_api(self):
        self._starts += 1
        command = [sys.executable, "-c", _API, str(self._api_port), self._acted]
        self._api = Process("the API", command, log=self._folder / f"api{self._starts}.log")
        self._api.wait_for_log("listening")

    def kill_api(self):
        if self._api:
            self._api.kill()

    @property
    def acted(self):
        """How many times the API acted on each submission."""
        return Counter(self._acted.read_text().split())
