"""Devices, precision, the compiler and the allocator."""
