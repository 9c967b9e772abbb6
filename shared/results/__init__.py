"""What a run reports: its events, its result, and the metrics in it."""
