"""The runners, as their coordinator sees them. Start at `runner_pool.py`."""
