"""Experiments, runs, events and workers in SQL."""
