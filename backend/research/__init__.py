"""From an experiment's file to its table, its bundle and the dashboard."""
