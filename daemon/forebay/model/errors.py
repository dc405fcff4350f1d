"""Errors, classified by what the caller should do next. Their messages never contain lead data."""


class ForebayError(Exception):
    """An operation failed, and the error should be reported to the operator."""


class ConfigError(ForebayError):
    """The configuration or the command is wrong: trying again will not help."""


class Unavailable(ForebayError):
    """A server cannot be used right now: try again later. The request may or may not have taken effect."""


class LedgerUnavailable(Unavailable):
    def __str__(self) -> str:
        return f"PostgreSQL is unavailable ({self.args[0]})"


class BrokerUnavailable(Unavailable):
    def __str__(self) -> str:
        return f"RabbitMQ is unavailable ({self.args[0]})"


class LedgerFault(ForebayError):
    """PostgreSQL refused the statement itself, as opposed to being unavailable."""
