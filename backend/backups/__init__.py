"""Backups: taking one while the server works, and restoring one whole or not at all."""
