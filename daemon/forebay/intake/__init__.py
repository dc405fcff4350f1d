"""Receives submissions (posts, webhooks, batches, schedules and outboxes), validates them and stores them."""
