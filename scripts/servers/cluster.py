"""Several private RabbitMQ nodes as one cluster."""

from contextlib import ExitStack
from pathlib import Path
from typing import Self

from forebay.local.binaries import Binaries, find_rabbitmq
from forebay.local.rabbitmq import ErlangNetwork, RabbitMQ


class RabbitCluster:
    """A throw-away cluster whose nodes share one login. Each can be stopped, killed and started."""

    def __init__(
        self,
        folder: Path,
        nodes: int = 3,
        *,
        settings: dict[str, str] | None = None,
        binaries: Binaries | None = None,
    ) -> None:
        binaries = binaries or find_rabbitmq()
        self._network = ErlangNetwork(folder, binaries)
        names = [f"rabbit{number}@localhost" for number in range(1, nodes + 1)]
        self.nodes = [
            RabbitMQ(
                folder / f"node{count}",
                settings=_discovery(names[:count]) | (settings or {}),
                binaries=binaries,
                node=name,
                network=self._network,
            )
            for count, name in enumerate(names, start=1)
        ]

    def __enter__(self) -> Self:
        with ExitStack() as started:
            started.enter_context(self._network)
            for node in self.nodes:
                node.start()
                # An orderly stop is slow, and can hang on a node that has lost its majority.
                started.callback(node.kill)
            self._started = started.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._started.close()


def _discovery(peers: list[str]) -> dict[str, str]:
    """A node is told only of itself and those started before it, so it never waits for an absent one."""
    return {
        "cluster_formation.peer_discovery_backend": "classic_config",
        **{f"cluster_formation.classic_config.nodes.{number}": peer for number, peer in enumerate(peers, 1)},
    }
