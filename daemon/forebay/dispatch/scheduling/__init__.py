"""Which delivery goes next: lanes, `after` and `order_by`."""
