"""Detecting outages and recovering from them: breakers, probes, the sweeper and dead letters."""
