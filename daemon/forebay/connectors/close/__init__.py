"""The connector for Close, a CRM."""

from forebay.connectors.close.settings import CloseDestination, CloseIntegration
from forebay.connectors.registry import ConnectorType

TYPE = ConnectorType(CloseIntegration, CloseDestination, f"{__name__}.connector:CloseConnector")
