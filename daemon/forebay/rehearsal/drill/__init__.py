"""`forebay drill`: a test of outages and spikes, with the user's own limits but only simulated APIs."""
