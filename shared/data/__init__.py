"""From files to arrays to tasks. No torch here, so that the API can check data before it queues a run."""
