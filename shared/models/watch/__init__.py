"""Watching a live model: what it is asked is counted, and compared with what it has learned."""
