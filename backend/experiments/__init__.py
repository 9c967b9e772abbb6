"""Experiments on a server: planning, launching, importing and their tables."""
