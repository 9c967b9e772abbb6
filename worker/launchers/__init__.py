"""What hands jobs to the supervisor: a Celery worker, this machine alone, or Slurm."""
