"""Errors, typed by what the caller does next. Their text never holds lead data."""


class ForebayError(Exception):
    """The job met a fault: tell the operator."""


class ConfigError(ForebayError):
    """The configuration or the command is wrong: trying again will not help."""


class Away(ForebayError):
    """A server cannot be used right now: try again later. The request may or may not have taken effect."""


class LedgerAway(Away):
    def __str__(self) -> str:
        return f"PostgreSQL is unavailable ({self.args[0]})"


class BrokerAway(Away):
    def __str__(self) -> str:
        return f"RabbitMQ is unavailable ({self.args[0]})"


class LedgerFault(ForebayError):
    """PostgreSQL refused the statement itself."""
