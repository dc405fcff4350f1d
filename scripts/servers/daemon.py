"""`forebay serve` as a child process."""

import subprocess
import sys
from collections.abc import Callable
from contextlib import closing
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException
from pathlib import Path

from forebay.local.base import HOST, Server
from forebay.local.process import Command, Process, environment_without, run


class Daemon(Server):
    """`port` is the one that `config` makes it listen on; `variables` are those that `config` reads."""

    def __init__(
        self,
        config: Path,
        port: int,
        *,
        variables: dict[str, str] | None = None,
        log: Path | None = None,
        program: Path | None = None,
        popen: Callable[..., "subprocess.Popen[bytes]"] = subprocess.Popen,
    ) -> None:
        self._config = config.absolute()
        self._program = program or Path(sys.executable).with_name("forebay")
        self._port = port
        # An installed program has its bytecode, and does not compile itself at each start.
        self._env = environment_without("FOREBAY_", "PYTHONDONTWRITEBYTECODE") | (variables or {})
        self._log = log
        self._popen = popen
        self.url = f"http://{HOST}:{port}"

    def cli(self, *args: str) -> bytes:
        return run(self._command(*args), self._env)

    def _launch(self) -> Process:
        command, folder = self._command("serve"), self._config.parent
        process = Process("Forebay", command, env=self._env, log=self._log, cwd=folder, popen=self._popen)
        process.wait_until(self._is_ready)
        return process

    def _command(self, *args: str) -> Command:
        return [self._program, *args, "--config", self._config]

    def _is_ready(self) -> bool:
        try:
            with closing(HTTPConnection(HOST, self._port, timeout=5)) as connection:
                connection.request("GET", "/readyz")
                return connection.getresponse().status == HTTPStatus.OK
        except (OSError, HTTPException):
            return False
