"""A private RabbitMQ node, and the Erlang name service that it needs."""

import shutil
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Self

from forebay.local.base import HOST, Server, TlsFiles, free_port, is_listening, kept_secret, write_private
from forebay.local.binaries import Binaries, find_rabbitmq
from forebay.local.process import Process, ServerError, environment_without, run

# Erlang's idle schedulers busy-wait by default, which starves every other process on a small machine.
_NO_BUSY_WAITING = "+sbwt none +sbwtdcpu none +sbwtdio none"
_LOOPBACK_DISTRIBUTION = "-kernel inet_dist_use_interface {127,0,0,1}"


class ErlangNetwork(Server):
    """A private epmd (name service) and cookie. By default Erlang leaves a shared epmd running on all interfaces."""

    def __init__(self, folder: Path, binaries: Binaries) -> None:
        self.folder = folder.absolute()
        self._port = free_port()
        kept_secret(self.folder / ".erlang.cookie")
        self.env = environment_without("RABBITMQ_", "ERL_") | {
            "PATH": binaries.search_path,
            "HOME": str(self.folder),
            "LC_ALL": "C.UTF-8",
            "ERL_EPMD_ADDRESS": HOST,
            "ERL_EPMD_PORT": str(self._port),
            "ERL_FLAGS": f"{_NO_BUSY_WAITING} {_LOOPBACK_DISTRIBUTION} -start_epmd false",
            "ERL_CRASH_DUMP_SECONDS": "0",
        }

    def _launch(self) -> Process:
        process = Process("epmd", ["epmd"], env=self.env, log=self.folder / "epmd.log")
        process.wait_until(lambda: is_listening(self._port))
        return process


_PLUGINS = "[rabbitmq_management, rabbitmq_shovel, rabbitmq_shovel_management]."

# Settings that rabbitmq.conf does not support, which must be written to advanced.config.
_ADVANCED_SETTINGS = {"channel_tick_interval"}


class RabbitMQ(Server):
    """A node that keeps its data, password and log in `folder`, and reuses any that are already there.

    `settings` are added to rabbitmq.conf. `node` and `network` are for the members of a cluster.
    """

    user = "forebay"

    def __init__(
        self,
        folder: Path,
        *,
        port: int | None = None,
        management_port: int | None = None,
        settings: dict[str, str] | None = None,
        tls: TlsFiles | None = None,
        binaries: Binaries | None = None,
        node: str = "rabbit@localhost",
        network: ErlangNetwork | None = None,
    ) -> None:
        self._folder = folder.absolute()
        self._data = self._folder / "data"
        self._settings = settings or {}
        self._tls = tls
        self._binaries = binaries or find_rabbitmq()
        self._network = network or ErlangNetwork(self._folder, self._binaries)
        self._owns_network = network is None
        self._tls_port = free_port() if tls else None
        self._management_port = management_port or free_port()
        self._distribution_port = free_port()
        self.node = node
        self.password = kept_secret(self._network.folder / "password")
        self.port = port or free_port()
        self.url = f"amqp://{self.user}:{self.password}@{HOST}:{self.port}/"
        self.management_url = f"http://{HOST}:{self._management_port}"

    def __enter__(self) -> Self:
        with ExitStack() as on_failure:
            on_failure.push(self)
            self.start()
            on_failure.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        if self._owns_network:
            self._network.stop()

    @property
    def tls_url(self) -> str:
        if self._tls_port is None:
            raise ServerError("this RabbitMQ was given no TLS files")
        return f"amqps://{self.user}:{self.password}@{HOST}:{self._tls_port}/"

    @cached_property
    def version(self) -> str:
        """Return RabbitMQ's version, such as "4.2.5"."""
        return self.ctl("version").strip()

    def wipe(self) -> None:
        """Delete all data. The next start gives an empty broker with the same ports and login."""
        if self.running:
            raise ServerError("stop or kill RabbitMQ before wiping it")
        shutil.rmtree(self._data)

    def ctl(self, *args: str) -> str:
        return run([self._binaries / "rabbitmqctl", "--quiet", *args], self._environment()).decode()

    def _launch(self) -> Process:
        self._network.start()
        self._write_configuration()
        # Start from empty data until one start has succeeded: an interrupted first start may not have created the
        # login.
        has_started = self._data / "has-started"
        if not has_started.exists():
            shutil.rmtree(self._data, ignore_errors=True)
        process = Process(
            "RabbitMQ",
            [self._binaries / "rabbitmq-server"],
            env=self._environment(),
            log=self._folder / "rabbitmq.log",
        )
        process.wait_for_log("Server startup complete")
        has_started.touch()
        return process

    def _environment(self) -> dict[str, str]:
        return self._network.env | {
            "RABBITMQ_NODENAME": self.node,
            "RABBITMQ_DIST_PORT": str(self._distribution_port),
            "RABBITMQ_CONF_ENV_FILE": str(self._folder / "rabbitmq-env.conf"),  # Overrides the system's file.
            "RABBITMQ_CONFIG_FILE": str(self._folder / "rabbitmq.conf"),
            "RABBITMQ_ADVANCED_CONFIG_FILE": str(self._folder / "advanced.config"),
            "RABBITMQ_ENABLED_PLUGINS_FILE": str(self._folder / "enabled_plugins"),
            "RABBITMQ_MNESIA_BASE": str(self._data),
            "RABBITMQ_LOG_BASE": str(self._folder),
            "RABBITMQ_LOGS": "-",
            # Makes the start script exec Erlang, so that the child process is the broker itself.
            "RUNNING_UNDER_SYSTEMD": "true",
        }

    def _write_configuration(self) -> None:
        settings = {
            "listeners.tcp.default": f"{HOST}:{self.port}",
            "management.tcp.ip": HOST,
            "management.tcp.port": str(self._management_port),
            "default_user": self.user,
            "default_pass": self.password,
            "log.console.use_colors": "off",
            **self._tls_settings(),
            **self._settings,
        }
        plain = [f"{name} = {value}\n" for name, value in settings.items() if name not in _ADVANCED_SETTINGS]
        advanced = [f"{{{name}, {value}}}" for name, value in settings.items() if name in _ADVANCED_SETTINGS]
        write_private(self._folder / "rabbitmq.conf", "".join(plain))
        write_private(self._folder / "advanced.config", f"[{{rabbit, [{', '.join(advanced)}]}}].\n")
        write_private(self._folder / "enabled_plugins", f"{_PLUGINS}\n")

    def _tls_settings(self) -> dict[str, str]:
        if self._tls is None:
            return {}
        return {
            "listeners.ssl.default": f"{HOST}:{self._tls_port}",
            "ssl_options.cacertfile": str(self._tls.ca.absolute()),
            "ssl_options.certfile": str(self._tls.cert.absolute()),
            "ssl_options.keyfile": str(self._tls.key.absolute()),
            "ssl_options.verify": "verify_none",  # Clients log in by password, not by certificate.
            "ssl_options.fail_if_no_peer_cert": "false",
        }
