"""The servers that the tests and the benchmark run: those of `forebay.local`, and a few more."""

from forebay.local.base import TlsFiles, free_port
from forebay.local.binaries import Binaries
from forebay.local.postgres import Postgres
from forebay.local.process import ServerError
from forebay.local.rabbitmq import RabbitMQ
from scripts.servers.cluster import RabbitCluster
from scripts.servers.pgbouncer import PgBouncer

__all__ = ["Binaries", "PgBouncer", "Postgres", "RabbitCluster", "RabbitMQ", "ServerError", "TlsFiles", "free_port"]
