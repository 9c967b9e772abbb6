"""Running the server: the reconciler, backups, health and metrics."""
