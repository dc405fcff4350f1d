"""Queries for operators: status, the inbox, alerts and the audit log."""
