"""The connector for Mailchimp."""

from forebay.connectors.mailchimp.settings import MailchimpDestination, MailchimpIntegration
from forebay.connectors.registry import ConnectorType

TYPE = ConnectorType(MailchimpIntegration, MailchimpDestination, f"{__name__}.connector:MailchimpConnector")
