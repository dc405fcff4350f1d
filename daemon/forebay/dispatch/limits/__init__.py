"""The limits on an integration's calls: rates, long quotas, concurrency and cooldowns."""
