"""The operations that operators run, grouped by subject."""
