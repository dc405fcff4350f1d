"""One simulator for each vendor, which reproduces the real API's limits and oddities.

Behaviour that a vendor leaves undocumented is a switch on the simulator's `quirks`. Error codes and field names are the
vendor's. Message texts are not, except for the phrases that clients match on.
"""
