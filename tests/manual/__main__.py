"""Run one page's samples, in a process of their own so that no other page's handlers are known."""

import ast
import sys
import types
import unittest
from pathlib import Path

import django
from django.apps import apps
from django.db import connection
from django.test import TestCase
from django.test.utils import setup_test_environment

from . import blocks


def run(page):
    module = sys.modules["invoicing.samples"] = types.ModuleType("invoicing.samples")
    namespace = vars(module)

    class Page(TestCase):
        def test_samples(self):
            for block in blocks(page):
                if block.language == "python" and block.title is None:
                    tree = ast.increment_lineno(ast.parse(block.text), block.lines_above)
                    exec(compile(tree, page, "exec"), namespace)

    if not _passes(Page):
        return False
    # A page about testing defines tests, which must pass too.
    cases = [
        value
        for value in namespace.values()
        if isinstance(value, type) and issubclass(value, TestCase) and value is not TestCase
    ]
    functions = {name: staticmethod(f) for name, f in namespace.items() if name.startswith("test_")}
    return _passes(*cases, type("Functions", (TestCase,), functions))


def _passes(*cases):
    suite = unittest.TestSuite(map(unittest.defaultTestLoader.loadTestsFromTestCase, cases))
    return unittest.TextTestRunner(verbosity=2).run(suite).wasSuccessful()


def main():
    if django.VERSION < (6, 0):
        sys.modules["django.tasks"] = __import__("django_tasks")
    django.setup()
    setup_test_environment()
    from django_leasejobs.schedules import declarations

    declarations._declared.clear()  # Pages declare the example app's schedules anew.
    models = list(apps.get_app_config("invoicing").get_models())
    with connection.schema_editor() as editor:
        for model in models:
            editor.create_model(model)
    try:
        return run(Path(sys.argv[1]))
    finally:
        with connection.schema_editor() as editor:
            for model in reversed(models):
                editor.delete_model(model)


sys.exit(not main())
