"""What the private servers share: a base class, loopback ports and secret files."""

import random
import secrets
import signal
import socket
import time
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from forebay.local.process import Process, ServerError


class Server(ABC):
    """A server that runs for the length of a `with` block. It can be stopped and restarted inside the block."""

    _process: Process | None = None

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    @property
    def running(self) -> bool:
        return self._process is not None and self._process.running

    @property
    def pid(self) -> int:
        if self._process is None:
            raise ServerError(f"{type(self).__name__} has not been started")
        return self._process.pid

    @property
    def exit_code(self) -> int | None:
        return self._process.exit_code if self._process else None

    def start(self) -> None:
        """Start the server and wait until it accepts connections. Does nothing if the server is already running."""
        if not self.running:
            self.stop()  # Clean up if the previous process crashed.
            self._process = self._launch()

    def stop(self) -> None:
        self._end(signal.SIGTERM)

    def kill(self) -> None:
        self._end(signal.SIGKILL)

    def _end(self, request: signal.Signals) -> None:
        if self._process:
            self._process.stop(request)

    @abstractmethod
    def _launch(self) -> Process:
        """Start the server and wait until it is ready."""


HOST = "127.0.0.1"

# These ports are below the ephemeral range, so that no outgoing connection takes the port of a stopped server.
# They also exclude RabbitMQ's standard 25672.
_CANDIDATES = range(20_000, 25_000)

# A TCP port is reserved by binding a UDP socket to the same number, which other processes using this module check.
# The UDP socket does not affect the server, and the kernel frees it when this process ends.
_reservations: list[socket.socket] = []
_RELEASE_TIMEOUT_S = 10


def free_port(preferred: int | None = None) -> int:
    """Find a free port and reserve it until this process exits."""
    # Use SystemRandom, because parallel tests may all have given the default generator the same seed.
    candidates = random.SystemRandom().sample(_CANDIDATES, 200)
    for port in [preferred, *candidates]:
        if port is not None and _reserve(port):
            return port
    raise OSError(f"no free port between {_CANDIDATES.start} and {_CANDIDATES.stop}")


def kept_port(path: Path) -> int:
    """Reserve the port that is stored in the file at `path`. If another program keeps that port, store a new port."""
    if path.exists() and (stored := path.read_text().strip()).isdigit():
        deadline = time.monotonic() + _RELEASE_TIMEOUT_S
        while time.monotonic() < deadline:  # the server of a daemon that was just killed may still be stopping
            if _reserve(int(stored)):
                return int(stored)
            time.sleep(0.05)
    write_private(path, str(port := free_port()))
    return port


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


def _reserve(port: int) -> bool:
    reservation = socket.socket(type=socket.SOCK_DGRAM)
    try:
        reservation.bind((HOST, port))
        socket.create_server((HOST, port)).close()
    except OSError:
        reservation.close()
        return False
    _reservations.append(reservation)
    return True


@dataclass(frozen=True)
class TlsFiles:
    """PEM files. The certificate should name 127.0.0.1, which is the host in every URL."""

    ca: Path
    cert: Path
    key: Path


def write_private(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(mode=0o600)
    path.write_text(text)


def kept_secret(path: Path) -> str:
    """Return the secret that is stored in the file at `path`. Generates the file if it does not exist."""
    if not path.exists():
        write_private(path, secrets.token_hex(20))
    return path.read_text()
