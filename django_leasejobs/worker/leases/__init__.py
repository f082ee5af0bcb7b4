"""The leases that a worker holds, and what it has yet to write. Start at `held_leases.py`."""
