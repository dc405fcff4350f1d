"""Creates the outbox table."""
