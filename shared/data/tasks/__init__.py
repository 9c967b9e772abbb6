"""Cutting a data set into the tasks of a run."""
