"""One Forebay daemon on a rig, reached as its users reach it."""

import json
import secrets
import tomllib
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from typing import Any, Self

import tomli_w

from forebay.local.base import HOST, free_port, write_private
from scripts.bench import installs
from scripts.bench.errors import BenchError
from scripts.bench.lab import Rig
from scripts.bench.load import lead
from scripts.bench.receiver import HOOK
from scripts.bench.waiting import await_count
from scripts.bench.web import fetch
from scripts.servers.daemon import Daemon

Tables = dict[str, Any]

_BATCH_ITEMS = 10_000


def hooks(rig: Rig, integrations: Mapping[str, Tables]) -> Tables:
    """For each name, an integration with those settings; and a form, destination and receiver path so named."""
    return {
        "forms": {name: {"destinations": [name], "public": True} for name in integrations},
        "integrations": {
            name: {"type": "http", "base_url": rig.receiver.url, **settings} for name, settings in integrations.items()
        },
        "destinations": {name: {"integration": name, "path": f"/{name}"} for name in integrations},
    }


def one_hook(rig: Rig) -> Tables:
    """The plain job: no rate limit, and every other setting at its default."""
    return hooks(rig, {HOOK: {"concurrency": 256}})


class Site:
    def __init__(self, rig: Rig, tables: Tables, processes: int = 1) -> None:
        port, admin_port = free_port(), free_port()
        self.api_token = api_token = secrets.token_hex(32)
        self.admin_token = secrets.token_hex(32)
        self.admin_url = f"http://{HOST}:{admin_port}"
        self.bearer = {"Authorization": f"Bearer {api_token}"}
        self.config = rig.folder / "config.toml"
        variables = {"FOREBAY_PROCESSES": str(processes)}
        self.daemon = Daemon(
            self.config, port, variables=variables, log=rig.folder / "forebay.log", program=installs.forebay()
        )
        self._rig = rig
        self._filled = 0
        self._fixed = {
            "server": {"listen": f"{HOST}:{port}", "admin_listen": f"{HOST}:{admin_port}"},
            "database": {"url": rig.database_url},
            "broker": {"url": rig.broker_url},
            "security": {"secret_key": secrets.token_hex(32), "api_tokens": api_token, "admin_token": self.admin_token},
        }
        self.configure(tables)

    def __enter__(self) -> Self:
        self.daemon.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.daemon.stop()

    def start_another(self, stack: ExitStack) -> Daemon:
        """Start a second instance of the same deployment, which `stack` stops."""
        port, config = free_port(), self.config.with_name("another.toml")
        server = {"listen": f"{HOST}:{port}", "admin_listen": f"{HOST}:{free_port()}"}
        write_private(config, tomli_w.dumps(tomllib.loads(self.config.read_text()) | {"server": server}))
        daemon = Daemon(config, port, variables={}, log=config.with_suffix(".log"), program=installs.forebay())
        daemon.start()
        stack.callback(daemon.stop)
        return daemon

    @property
    def pids(self) -> dict[str, list[int]]:
        return {
            "application": [self.daemon.pid],
            "database": [self._rig.database_pid],
            "broker": [self._rig.broker_pid],
        }

    def configure(self, tables: Tables) -> None:
        """Takes effect at the daemon's next start."""
        write_private(self.config, tomli_w.dumps(self._fixed | tables))

    def form_url(self, form: str = HOOK) -> str:
        return f"{self.daemon.url}/f/{form}"

    def cli(self, *arguments: str) -> bytes:
        return self.daemon.cli(*arguments)

    def status(self) -> Any:
        return json.loads(self.cli("status", "--json"))

    def await_state(self, state: str, expected: int, destination: str = HOOK) -> None:
        # Not through `status`, whose start-up would take a core from what is being measured.
        total = f"select coalesce(sum(n), 0) from forebay.total where (name, counter) = ('{destination}', '{state}')"
        await_count(f"are {state}", expected, lambda: int(self._rig.query(total)[0][0]), every_s=0.5)

    def fill(self, count: int, form: str = HOOK, fields: Callable[[int], Tables] = lead) -> Any:
        """Store this many new leads through the batch API. Returns the reply to the last batch."""
        url, headers = f"{self.daemon.url}/v1/forms/{form}/batches", self.bearer | {"Content-Type": "application/json"}
        numbers = range(self._filled, self._filled + count)
        for start in range(0, count, _BATCH_ITEMS):
            items = [{"data": fields(number)} for number in numbers[start : start + _BATCH_ITEMS]]
            reply = json.loads(fetch(url, json.dumps({"items": items}).encode(), headers=headers))
            if reply["received"] != len(items):
                raise BenchError(f"only {reply['received']} of a batch of {len(items)} were received")
        self._filled += count
        return reply
