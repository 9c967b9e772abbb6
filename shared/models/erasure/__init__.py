"""Erasure, as far as it needs no encoder: what is meant, where else it lies, and keeping it out afterwards."""
