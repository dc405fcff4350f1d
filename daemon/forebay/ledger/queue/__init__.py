"""Deliveries: their transitions, claims, results and steps."""
