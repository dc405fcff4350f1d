"""Sends deliveries: decides which instance owns each integration, limits its calls, and handles each outcome."""
