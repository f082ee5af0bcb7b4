"""The process that claims, renews and records. Start at `loop.py`."""
