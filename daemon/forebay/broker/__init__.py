"""Access to RabbitMQ. Work messages hold only ids, so the ledger can replace any that RabbitMQ loses."""

from forebay.broker.client import Broker, open_broker

__all__ = ["Broker", "open_broker"]
