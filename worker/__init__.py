"""The Celery worker, and the engine that it supervises."""
