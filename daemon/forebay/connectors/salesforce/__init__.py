"""The connector for Salesforce."""

from forebay.connectors.registry import ConnectorType
from forebay.connectors.salesforce.settings import SalesforceDestination, SalesforceIntegration

TYPE = ConnectorType(SalesforceIntegration, SalesforceDestination, f"{__name__}.connector:SalesforceConnector")
