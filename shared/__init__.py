"""What the API and the workers both use. It imports neither of them, nor torch."""
