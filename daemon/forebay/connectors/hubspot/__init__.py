"""The connector for HubSpot."""

from forebay.connectors.hubspot.settings import HubSpotDestination, HubSpotIntegration
from forebay.connectors.registry import ConnectorType

TYPE = ConnectorType(HubSpotIntegration, HubSpotDestination, f"{__name__}.connector:HubSpotConnector")
