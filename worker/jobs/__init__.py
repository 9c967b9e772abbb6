"""A job's process, and the supervisor that sees it through."""
