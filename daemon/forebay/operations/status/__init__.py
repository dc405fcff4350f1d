"""The status report, and the diagnoses and forecasts in it."""
