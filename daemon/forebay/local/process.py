"""Child processes that always end when this process ends."""

import os
import signal
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext, suppress
from pathlib import Path

from forebay.model.errors import ForebayError

Command = Sequence[str | Path]

_START_TIMEOUT_S = 120
_STOP_TIMEOUT_S = 60
_QUOTED_LOG_CHARS = 4000


class ServerError(ForebayError):
    """A server could not be found, started or controlled."""


def run(command: Command, env: Mapping[str, str] | None = None, timeout: float = 120) -> bytes:
    """Run a command and return its standard output. Raises `ServerError` if the command fails."""
    result = subprocess.run(command, env=env, stdin=subprocess.DEVNULL, capture_output=True, timeout=timeout)
    if result.returncode:
        output = (result.stdout + result.stderr).decode(errors="replace")
        raise ServerError(f"{' '.join(map(str, command))} exited with {result.returncode}:\n{output}")
    return result.stdout


def environment_without(*prefixes: str) -> dict[str, str]:
    """This process's environment, without the variables that start with these prefixes."""
    return {name: value for name, value in os.environ.items() if not name.startswith(prefixes)}


class Process:
    """A server in its own process group, so that Ctrl-C reaches only the parent process, which stops the servers in
    order.

    The server's output is appended to `log`. Without `log`, it goes to this process's output.
    """

    def __init__(
        self,
        name: str,
        command: Command,
        *,
        env: Mapping[str, str] | None = None,
        log: Path | None = None,
        cwd: Path | None = None,
        when_orphaned: signal.Signals = signal.SIGKILL,
        popen: Callable[..., "subprocess.Popen[bytes]"] = subprocess.Popen,
    ) -> None:
        self._name = name
        self._log = log
        with log.open("ab") if log else nullcontext() as output:
            self._log_start = output.tell() if output else 0
            self._child = popen(
                command,
                env=env,
                cwd=cwd,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        # The watchdog kills the server when the watchdog's stdin closes, which happens however this process ends.
        # Linux's parent-death signal is unsuitable, because it fires when the starting *thread* ends.
        self._watchdog = subprocess.Popen(
            ["sh", "-c", f"read _; kill -{when_orphaned.value} -{self.pid}"],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    @property
    def pid(self) -> int:
        return self._child.pid

    @property
    def running(self) -> bool:
        return self._child.poll() is None

    @property
    def exit_code(self) -> int | None:
        return self._child.poll()

    def output(self) -> str:
        """What the server has logged since it was started."""
        return self._log.read_bytes()[self._log_start :].decode(errors="replace") if self._log else ""

    def wait_until(self, ready: Callable[[], bool]) -> None:
        """Wait until the server is ready. If it exits or times out, kill it and raise an error that quotes its log."""
        deadline = time.monotonic() + _START_TIMEOUT_S
        try:
            while not ready():
                if not self.running:
                    raise self._failure(f"exited with {self._child.returncode} while starting")
                if time.monotonic() > deadline:
                    raise self._failure(f"was not ready within {_START_TIMEOUT_S} s")
                time.sleep(0.02)
        except BaseException:
            self.kill()
            raise

    def wait_for_log(self, text: str) -> None:
        self.wait_until(lambda: text in self.output())

    def stop(self, request: signal.Signals = signal.SIGTERM) -> None:
        """Signal the server to stop, and kill it if it has not stopped in time."""
        self._child.send_signal(request)
        try:
            with suppress(subprocess.TimeoutExpired):
                self._child.wait(_STOP_TIMEOUT_S)
        finally:
            self.kill()

    def kill(self) -> None:
        if self._watchdog.returncode is not None:
            return  # Already killed, so the pid may belong to another process by now.
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(self.pid, signal.SIGKILL)
        self._child.wait()
        self._watchdog.kill()
        self._watchdog.communicate()

    def _failure(self, what: str) -> ServerError:
        excerpt = f"; {self._log} ends:\n{self.output()[-_QUOTED_LOG_CHARS:]}" if self._log else ""
        return ServerError(f"{self._name} {what}{excerpt}")
