"""Experiments that need no server: their tuning, and their folder."""
