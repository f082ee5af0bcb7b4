"""The parts of `manage.py demo`. The app itself needs none of them."""
