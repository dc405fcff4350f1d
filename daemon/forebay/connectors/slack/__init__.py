"""The connector for Slack."""

from forebay.connectors.registry import ConnectorType
from forebay.connectors.slack.settings import SlackDestination, SlackIntegration

TYPE = ConnectorType(SlackIntegration, SlackDestination, f"{__name__}.connector:SlackConnector")
