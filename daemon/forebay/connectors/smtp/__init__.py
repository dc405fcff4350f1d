"""The connector for e-mail over SMTP."""

from forebay.connectors.registry import ConnectorType
from forebay.connectors.smtp.settings import SmtpDestination, SmtpIntegration

TYPE = ConnectorType(SmtpIntegration, SmtpDestination, f"{__name__}.connector:SmtpConnector")
