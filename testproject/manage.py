#!/usr/bin/env python
"""A small invoicing site on django-leasejobs. Start with `manage.py demo`."""

import os
import sys

if __name__ == "__main__":
    # Not setdefault: the demo empties its database, which must never be another project's.
    os.environ["DJANGO_SETTINGS_MODULE"] = "config.settings"
    try:
        from django.core.management import execute_from_command_line

        import django_leasejobs  # noqa: F401
    except ModuleNotFoundError as error:
        sys.exit(f"{error}. Run `{sys.executable} -m pip install .` in the checkout first.")
    execute_from_command_line()
