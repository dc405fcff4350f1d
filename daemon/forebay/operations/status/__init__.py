"""The status report, its forecasts, and the findings that are drawn from it."""
