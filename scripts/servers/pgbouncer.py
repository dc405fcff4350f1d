"""A private PgBouncer in front of a private PostgreSQL."""

import os
import shutil
from pathlib import Path
from urllib.parse import urlsplit

from forebay.local.base import HOST, Server, free_port, write_private
from forebay.local.postgres import Postgres, without_root
from forebay.local.process import Process, ServerError


class PgBouncer(Server):
    def __init__(self, folder: Path, postgres: Postgres, pool_mode: str) -> None:
        self._folder = folder.absolute()
        self._postgres = postgres
        self._pool_mode = pool_mode
        self.port = free_port()
        self.url = postgres.url.replace(f":{postgres.port}/", f":{self.port}/")

    def _launch(self) -> Process:
        program = shutil.which("pgbouncer", path=f"{os.environ.get('PATH', os.defpath)}:/usr/sbin")
        if program is None:
            raise ServerError("pgbouncer is not installed")
        login, users, settings = urlsplit(self.url), self._folder / "users.txt", self._folder / "pgbouncer.ini"
        write_private(users, f'"{login.username}" "{login.password}"\n')
        write_private(
            settings,
            f"[databases]\n* = host={HOST} port={self._postgres.port}\n"
            f"[pgbouncer]\nlisten_addr = {HOST}\nlisten_port = {self.port}\nunix_socket_dir =\n"
            f"auth_type = scram-sha-256\nauth_file = {users}\npool_mode = {self._pool_mode}\n",
        )
        process = Process("PgBouncer", without_root([program, settings]), log=self._folder / "pgbouncer.log")
        process.wait_for_log("process up")
        return process
