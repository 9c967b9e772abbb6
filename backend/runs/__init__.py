"""Runs on a server: watching, steering and analysing them."""
