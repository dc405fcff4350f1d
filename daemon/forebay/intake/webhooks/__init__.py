"""Webhooks from form builders and ad platforms."""
