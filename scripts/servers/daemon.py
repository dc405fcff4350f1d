"""`forebay serve` as a child process."""

import sys
from contextlib import closing
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException
from pathlib import Path

from scripts.servers.ports import HOST
from scripts.servers.process import Command, Process, environment_without, run
from scripts.servers.server import Server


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
    ) -> None:
        self._config = config.absolute()
        self._program = program or Path(sys.executable).with_name("forebay")
        self._port = port
        # An installed program has its bytecode, and does not compile itself at each start.
        self._env = environment_without("FOREBAY_", "PYTHONDONTWRITEBYTECODE") | (variables or {})
        self._log = log
        self.url = f"http://{HOST}:{port}"

    def cli(self, *args: str) -> bytes:
        return run(self._command(*args), self._env)

    def _launch(self) -> Process:
        process = Process("Forebay", self._command("serve"), env=self._env, log=self._log, cwd=self._config.parent)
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
