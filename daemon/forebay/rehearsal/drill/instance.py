"""A daemon that the drill starts, and may kill."""

import asyncio
import os
import signal
import socket
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import orjson
import tomli_w

from forebay.model.errors import ForebayError
from forebay.rehearsal.loopback import HOST

_FOREBAY = [sys.executable] if getattr(sys, "frozen", False) else [sys.executable, "-m", "forebay"]


class Instance:
    def __init__(self, path: Path, tables: dict[str, Any]) -> None:
        listen, admin_listen = _free_addresses()
        path.write_text(tomli_w.dumps(tables | {"server": {"listen": listen, "admin_listen": admin_listen}}), "utf-8")
        self.path = path
        self.url = f"http://{listen}"
        self.id = ""

    async def __aenter__(self) -> Self:
        # Remove systemd's variables, so that this daemon does not notify systemd on behalf of the drill's parent.
        env = {name: value for name, value in os.environ.items() if not name.startswith(("NOTIFY_", "LISTEN_"))}
        self._process = await asyncio.create_subprocess_exec(
            *_FOREBAY, "serve", "--config", self.path, stderr=asyncio.subprocess.PIPE, env=env, start_new_session=True
        )
        try:
            self.id = await self._wait_until_ready()
        except BaseException:
            await self.kill()
            raise
        self._reading = asyncio.create_task(self._process.communicate())  # a full pipe would block the daemon
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.kill()
        await self._reading

    async def kill(self) -> None:
        if self._process.returncode is None:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
        await self._process.wait()

    async def _wait_until_ready(self) -> str:
        line = last_line = b""
        while self._process.stderr and (line := await self._process.stderr.readline()):
            if b'"event": "ready"' in line:
                return str(orjson.loads(line)["instance"])
            last_line = line
        raise ForebayError(f"an instance did not start: {last_line.decode(errors='replace').strip()}")


def _free_addresses() -> list[str]:
    with socket.create_server((HOST, 0)) as first, socket.create_server((HOST, 0)) as second:
        return [f"{HOST}:{each.getsockname()[1]}" for each in (first, second)]
