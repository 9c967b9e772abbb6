"""The folders that models follow."""
