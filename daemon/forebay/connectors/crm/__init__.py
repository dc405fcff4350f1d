"""Code shared by the connectors that keep one record for each person."""
