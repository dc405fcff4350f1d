"""A private PostgreSQL."""

import os
import pwd
import shutil
import signal
from pathlib import Path
from typing import Literal

from forebay.local.base import HOST, Server, TlsFiles, free_port, kept_secret, write_private
from forebay.local.binaries import Binaries, find_postgres
from forebay.local.process import Command, Process, ServerError, environment_without, run

_USER = "forebay"
_DATABASE = "postgres"
_SHUTDOWN_SIGNALS = {"fast": signal.SIGINT, "immediate": signal.SIGQUIT}


class Postgres(Server):
    """A server that keeps its data, password and log in `folder`, and reuses any that are already there."""

    def __init__(
        self, folder: Path, *, port: int | None = None, tls: TlsFiles | None = None, binaries: Binaries | None = None
    ) -> None:
        self._folder = folder.absolute()
        self._data = self._folder / "data"
        self._password_file = self._folder / "password"
        self._tls = tls
        self._binaries = binaries or find_postgres()
        self._password = kept_secret(self._password_file)
        self._env = environment_without("PG")
        self.port = port or free_port()
        self.url = f"postgresql://{_USER}:{self._password}@{HOST}:{self.port}/{_DATABASE}"

    def stop(self, mode: Literal["fast", "immediate"] = "fast") -> None:
        """Stop the server. The "immediate" mode acts like a crash: the next start recovers from the write-ahead log."""
        self._end(_SHUTDOWN_SIGNALS[mode])

    def dump(self, schema: str = "*") -> bytes:
        """Dump the database, or one schema, as plain SQL."""
        return self._client("pg_dump", "--schema", schema)

    def restore(self, schema: str, dump: bytes) -> None:
        """Drop a schema, and recreate it from the output of `dump`."""
        script = self._folder / "restore.sql"
        script.write_bytes(f'drop schema "{schema}" cascade;\n'.encode() + dump)
        self._client("psql", "--no-psqlrc", "--set=ON_ERROR_STOP=1", f"--file={script}")

    def _client(self, program: str, *options: str) -> bytes:
        address = ["--host", HOST, "--port", str(self.port), "--username", _USER, _DATABASE]
        return run([self._binaries / program, *options, *address], self._env | {"PGPASSWORD": self._password})

    def _launch(self) -> Process:
        if not self._data.exists():
            self._initialise()
        settings = {
            "listen_addresses": HOST,
            "port": self.port,
            "unix_socket_directories": "",
            "max_connections": 300,
            **self._install_certificate(),
        }
        options = [f"--{name}={value}" for name, value in settings.items()]
        process = Process(
            "PostgreSQL",
            without_root([self._binaries / "postgres", "-D", self._data, *options]),
            env=self._env,
            log=self._folder / "postgres.log",
            when_orphaned=_SHUTDOWN_SIGNALS["immediate"],  # SIGKILL would leak PostgreSQL's shared memory.
        )
        process.wait_for_log("database system is ready to accept connections")
        return process

    def _initialise(self) -> None:
        # Initialise in a temporary folder, so that an interrupted first start leaves no half-built database.
        draft = self._data.with_suffix(".new")
        shutil.rmtree(draft, ignore_errors=True)
        login = [f"--username={_USER}", f"--pwfile={self._password_file}", "--auth=scram-sha-256"]
        initdb: Command = [self._binaries / "initdb", draft, "--encoding=UTF8", "--locale=C", *login]
        run(without_root(initdb), self._env)
        draft.rename(self._data)

    def _install_certificate(self) -> dict[str, str]:
        if self._tls is None:
            return {}
        # PostgreSQL refuses a TLS key file that other users can read, so make a private copy.
        key = self._data / "server.key"
        write_private(key, self._tls.key.read_text())
        os.chown(key, self._data.stat().st_uid, -1)
        return {"ssl": "on", "ssl_cert_file": str(self._tls.cert.absolute()), "ssl_key_file": str(key)}


def without_root(command: Command) -> Command:
    """If this process is root, wrap the command so that it runs as `nobody`. PostgreSQL refuses to run as root.

    The process keeps root's file access, because the programs and the data may be under folders that only root can
    enter, and Forebay must not change those folders' permissions.
    """
    if os.geteuid() != 0:
        return command
    if not shutil.which("setpriv"):
        raise ServerError("running PostgreSQL from root needs setpriv (util-linux); or use a plain user")
    nobody = pwd.getpwnam("nobody")
    return [
        "setpriv",
        f"--reuid={nobody.pw_uid}",
        f"--regid={nobody.pw_gid}",
        "--clear-groups",
        "--inh-caps=+dac_override",
        "--ambient-caps=+dac_override",
        "--securebits=+no_setuid_fixup",  # Without this flag, access(2) ignores the capability.
        *command,
    ]
