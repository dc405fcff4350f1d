"""Queries for status, the console, alerts and reconciliation, and the audit log."""
