"""Jinja templates and conditions: the sandbox, its filters, and escaping."""
