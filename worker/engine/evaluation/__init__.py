"""Scoring an encoder."""
