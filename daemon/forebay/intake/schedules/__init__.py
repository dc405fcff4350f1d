"""Runs a schedule. A tick's items and the mark that it is done are one commit, so it happens once."""
