"""Waiting for a job's result: `Job.get_result` and `Job.aget_result`."""
