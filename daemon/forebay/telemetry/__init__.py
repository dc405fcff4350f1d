"""What a process reports about itself: logs, counters and traces. None of them contains lead data."""
