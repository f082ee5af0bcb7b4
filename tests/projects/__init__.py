"""Parts of projects that are set up otherwise than tests/settings.py."""
