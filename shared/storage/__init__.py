"""The one way to stored files."""
