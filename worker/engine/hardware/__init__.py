"""Devices, precision and the allocator."""
