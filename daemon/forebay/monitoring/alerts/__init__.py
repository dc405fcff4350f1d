"""Built-in alerts. They need nothing of RabbitMQ."""
