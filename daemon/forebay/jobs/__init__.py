"""The daemon's side of jobs: the `worker` type of integration, and the routes that workers call.

A worker's connection arrives in routes.py, on any instance, and is passed to the job's owner. There protocol.py reads
its messages, and pool.py hands it jobs. connector.py joins the pools to the engine. Applications enqueue,
read and cancel tasks through task_routes.py. The workers' side is in worker/.
"""

from forebay.connectors.registry import ConnectorType
from forebay.jobs.settings import WorkerDestination, WorkerIntegration

TYPE = ConnectorType(WorkerIntegration, WorkerDestination, "forebay.jobs.connector:WorkerConnector")
