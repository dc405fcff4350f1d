"""The connector for Facebook's lead ads, which fetches each lead's answers from the Graph API."""

from forebay.connectors.facebook.settings import FacebookDestination, FacebookIntegration
from forebay.connectors.registry import ConnectorType

TYPE = ConnectorType(FacebookIntegration, FacebookDestination, f"{__name__}.connector:FacebookConnector")
