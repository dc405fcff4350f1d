"""`serve --processes N`: a parent process that runs N complete instances on the same listening sockets.

To systemd, the parent is the daemon. To the instances, the parent takes systemd's place: it holds the sockets, passes
signals on, receives their notifications, acts as their watchdog, and restarts them.

Instances are forked, so a restarted instance runs the same release as the others even if an upgrade has been installed.
"""

import os
import signal
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from multiprocessing.connection import Connection, Pipe, wait
from typing import NoReturn

import structlog

from forebay.config.settings import Config
from forebay.daemon import systemd
from forebay.daemon.hangups import hangups
from forebay.daemon.service import Place
from forebay.model.clock import backoff
from forebay.model.errors import ConfigError, ForebayError
from forebay.monitoring.siblings import Mailbox
from forebay.telemetry import logs

log = structlog.get_logger()

_SIGNALS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)
_TICK_S = 0.1
_FIRST_RESTART_S = 0.5
_LONGEST_RESTART_S = 30
_STABLE_S = 60  # an instance that ran for this long is restarted with the shortest delay
_WRONG_CONFIGURATION = 2  # an exit code


@dataclass(eq=False)
class _Instance:
    number: int
    pid: int
    pipe: Connection  # carries the instance's notifications, and closes when either process ends
    started_at: float = field(default_factory=time.monotonic)
    heard_at: float | None = None  # None until the instance has started
    is_ready: bool = False
    status: str = ""  # why the instance refused the latest reload


class Parent:
    def __init__(
        self, count: int, config: Config, load_again: Callable[[], Config], serve: Callable[[Config, Place], None]
    ) -> None:
        """`serve` runs one instance until that instance is stopped."""
        self._config = config  # the configuration in effect, which a restarted instance also gets
        self._load_again = load_again
        self._serve = serve
        self._sockets = systemd.inherited_sockets().or_listening_on(config.server)
        self._mailboxes = [Mailbox() for _ in range(count)]
        self._running: dict[Connection, _Instance] = {}
        self._start_at = dict.fromkeys(range(count), 0.0)  # the number of each instance that is not running -> when
        self._failures = [0] * count
        self._reloading_to: Config | None = None
        self._is_ready = self._has_started = self._reload_wanted = self._stop_wanted = False
        self._exit_code = 0

    def run(self) -> int:
        """Run the instances until a signal stops them. Returns the exit code."""
        hangups.call(lambda: setattr(self, "_reload_wanted", True))
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: setattr(self, "_stop_wanted", True))
        while not self._stop_wanted:
            self._start_missing()
            self._listen()
            self._follow_readiness()
        self._sockets.close()
        self._signal_all(signal.SIGTERM)
        while self._running:
            self._listen()
        return self._exit_code

    def _start_missing(self) -> None:
        if self._reloading_to is None:  # during a reload, it is not yet known which configuration will be in effect
            for number in [number for number, at in self._start_at.items() if at <= time.monotonic()]:
                del self._start_at[number]
                try:
                    self._start(number)
                except OSError as error:
                    self._restart_later(number, 1, error=error.strerror)

    def _start(self, number: int) -> None:
        ours, theirs = Pipe()
        signal.pthread_sigmask(signal.SIG_BLOCK, _SIGNALS)  # until the new process has replaced the parent's handlers
        try:
            with theirs:
                if (pid := os.fork()) == 0:
                    for pipe in (ours, *self._running):
                        pipe.close()
                    self._become_instance(number, theirs)
        finally:
            signal.pthread_sigmask(signal.SIG_UNBLOCK, _SIGNALS)
        self._running[ours] = _Instance(number, pid, ours)

    def _become_instance(self, number: int, parent: Connection) -> NoReturn:
        def drain_when_orphaned() -> None:
            parent.poll(None)
            os.kill(os.getpid(), signal.SIGTERM)

        exit_code = 1
        try:
            for each in _SIGNALS:
                signal.signal(each, signal.SIG_DFL)
            hangups.hold()
            signal.pthread_sigmask(signal.SIG_UNBLOCK, _SIGNALS)
            threading.Thread(target=drain_when_orphaned, daemon=True).start()
            systemd.notify_instead(parent.send)
            structlog.contextvars.bind_contextvars(process=number + 1)
            self._serve(self._config, Place(self._sockets, self._mailboxes[number], self._mailboxes))
            exit_code = 0
        except ForebayError as error:
            print(f"Error: {error}", file=sys.stderr, flush=True)
            exit_code = _WRONG_CONFIGURATION if isinstance(error, ConfigError) else 1
        finally:
            os._exit(exit_code)  # returning would run the parent's clean-up, which stops the servers of `--local`

    def _listen(self) -> None:
        """Handle the notifications and exits of one tick, and kill any instance whose event loop is blocked."""
        readable = wait(list(self._running), _TICK_S)
        now, watchdog_s = time.monotonic(), systemd.watchdog_s()
        for instance in list(self._running.values()):
            if instance.pipe in readable:
                try:
                    self._hear(instance, instance.pipe.recv())
                except (EOFError, OSError):
                    self._reap(instance)
            elif watchdog_s and instance.heard_at and now - instance.heard_at > watchdog_s:
                log.error("an instance is not responding, and is killed", process=instance.number + 1)
                instance.heard_at = None
                os.kill(instance.pid, signal.SIGKILL)
        if watchdog_s:
            systemd.notify("WATCHDOG=1")

    def _hear(self, instance: _Instance, assignments: tuple[str, ...]) -> None:
        values = dict(each.split("=", 1) for each in assignments)
        instance.heard_at = time.monotonic()
        if "READY" in values:
            instance.is_ready, instance.status = True, values.get("STATUS", "")
        elif "STOPPING" in values and self._stop_wanted:
            systemd.notify(*assignments)

    def _reap(self, instance: _Instance) -> None:
        del self._running[instance.pipe]
        instance.pipe.close()
        exit_code = os.waitstatus_to_exitcode(os.waitpid(instance.pid, 0)[1])
        if self._stop_wanted:
            # An instance that is still starting has no work to finish, so the signal simply ends it.
            is_clean = exit_code == 0 or -exit_code in _SIGNALS
            self._exit_code = max(self._exit_code, 0 if is_clean else max(exit_code, 1))
        elif not self._has_started or (exit_code == _WRONG_CONFIGURATION and not self._running):
            self._stop_wanted, self._exit_code = True, max(exit_code, 1)
        else:
            if time.monotonic() - instance.started_at > _STABLE_S:
                self._failures[instance.number] = 0
            self._restart_later(instance.number, exit_code, pid=instance.pid)

    def _restart_later(self, number: int, exit_code: int, **details: object) -> None:
        log.error("an instance ended, and will be restarted", process=number + 1, exit_code=exit_code, **details)
        self._failures[number] += 1
        delay_s = backoff(self._failures[number], _FIRST_RESTART_S, _LONGEST_RESTART_S)
        self._start_at[number] = time.monotonic() + delay_s

    def _follow_readiness(self) -> None:
        """Once every instance is ready, report the end of the start or of a reload, or begin the next reload."""
        if self._stop_wanted or not all(each.is_ready for each in self._running.values()):
            return
        if not self._is_ready:
            refusal = next((each.status for each in self._running.values() if each.status), "")
            if self._reloading_to and self._running and not refusal:
                self._config = self._reloading_to
                logs.set_level(self._config.server.log_level)
            self._reloading_to, self._is_ready, self._has_started = None, True, True
            systemd.notify("READY=1", f"STATUS={refusal}")
        elif self._reload_wanted and self._running:
            self._reload_wanted = self._is_ready = False
            self._reloading_to = self._config
            systemd.notify_reloading()
            with suppress(Exception):  # each instance reads the file too, and reports what is wrong with it
                self._reloading_to = self._load_again()
            for instance in self._running.values():
                instance.is_ready = False
            self._signal_all(signal.SIGHUP)

    def _signal_all(self, number: signal.Signals) -> None:
        for instance in self._running.values():
            os.kill(instance.pid, number)
