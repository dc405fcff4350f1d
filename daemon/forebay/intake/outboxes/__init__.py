"""Outboxes: tables in an application's own database, whose rows become submissions."""
