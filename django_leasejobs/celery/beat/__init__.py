"""Celery's periodic tasks as schedules. Start reading at `entries.py`."""
