"""Decides which delivery is sent next: lanes, `after`, `order_by` and `partition_by`."""
