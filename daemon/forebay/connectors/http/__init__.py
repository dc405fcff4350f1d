"""The connector for any HTTP API."""

from forebay.connectors.http.settings import HttpDestination, HttpIntegration
from forebay.connectors.registry import ConnectorType

TYPE = ConnectorType(HttpIntegration, HttpDestination, f"{__name__}.connector:HttpConnector")
