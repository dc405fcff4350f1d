"""Stored submissions: writing, reading, editing, quarantining and deleting them."""
