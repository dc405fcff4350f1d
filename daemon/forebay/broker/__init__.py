"""All AMQP. But for the spool, the broker only hands out work: the ledger can replace any message that it loses."""

from forebay.broker.client import Broker, open_broker

__all__ = ["Broker", "open_broker"]
