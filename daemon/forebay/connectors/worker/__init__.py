"""Jobs: users' own code, run by their workers."""

from forebay.connectors.registry import ConnectorType
from forebay.connectors.worker.settings import WorkerDestination, WorkerIntegration

TYPE = ConnectorType(WorkerIntegration, WorkerDestination, "forebay.jobs.connector:WorkerConnector")
