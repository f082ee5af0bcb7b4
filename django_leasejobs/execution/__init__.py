"""Running one job, in the same way in a worker and in `testing.drain()`. Start at `run_job.py`."""
