"""A run: for each task, learn and then score every task; with checkpoints, events and forks."""
