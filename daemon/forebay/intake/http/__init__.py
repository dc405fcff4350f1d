"""The public listener: its routes, admission limits, request bodies and responses."""
