"""State that the instances share: leases, locks, quotas, schedules and secrets."""
