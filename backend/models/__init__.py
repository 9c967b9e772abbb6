"""Models on a server: what the routes under /models work with."""
