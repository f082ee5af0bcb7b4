"""The tests' handlers, one module for each subject. Every module here is imported.

Every worker that a test starts loads them all: keep imports light, and leave pytest out. One of
those workers lacks what Windows lacks, so import `fcntl` or `resource` inside the handler.
"""

from importlib import import_module
from pkgutil import iter_modules

for _module in iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")
