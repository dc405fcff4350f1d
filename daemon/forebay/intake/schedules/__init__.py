"""Schedules, which submit fixed or fetched items to a form at set times."""
