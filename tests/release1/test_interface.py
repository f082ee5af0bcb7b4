"""A program written against release 1 keeps working. frozen/interface.json is what it may use."""

import json

import pytest

from .compatibility import breaks
from .project import FROZEN


def test_the_public_interface_of_release_1_is_whole(project):
    frozen = json.loads((FROZEN / "interface.json").read_text(encoding="utf-8"))
    if project.vendor == "sqlite":
        frozen = {name: value for name, value in frozen.items() if "on PostgreSQL" not in name}
    found = breaks(frozen, project.describe_interface())
    assert not found, "\n".join(found)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("def f(a, b=1)", "def f(a, b=1, c=None, *, d=2)"),
        ("def f(a)", "def f(a=1, *more, **options)"),
        ("def f(a, /)", "def f(renamed)"),
        ("def f(*, a=1, b=2)", "def f(b=2, a=1)"),
        ("def f(a=None, /, **options)", "def f(a=None, /, *, new=1, **given)"),
    ],
)
def test_an_addition_is_no_break(old, new):
    assert breaks({"f": old}, {"f": new, "flag runjobs --new": {}}) == []


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("def f(a, b)", "def f(a)"),
        ("def f(a, b)", "def f(b, a)"),
        ("def f(a)", "def f(renamed)"),
        ("def f(a)", "def f(a, /)"),
        ("def f(a)", "def f(*, a)"),
        ("def f(a)", "def f(a, *, required)"),
        ("def f(a)", "async def f(a)"),
        ("def f(a=1)", "def f(a)"),
        ("def f(a=1)", "def f(a=2)"),
        ("def f(*, a=1)", "def f(**options)"),
        ("def f(**options)", "def f()"),
        ("def f(*args)", "def f(first=1, *args)"),
        ("def f(self, /, *args, **kwargs)", "def f(self, /, *args, delay=0, **kwargs)"),
        ("def f(self, /, *args, **kwargs)", "def f(self, *args, **kwargs)"),
        ("def f(self)", "attribute"),
        ("model field", "attribute"),
        (["gauge", "queue"], ["gauge", "queue", "scope"]),
    ],
)
def test_a_change_is_a_break(old, new):
    assert breaks({"f": old}, {"f": new}) == [f"f: was {old}, and is {new}"]


def test_a_removal_is_a_break():
    assert breaks({"route": "/health/"}, {}) == ["route: was /health/, and is gone"]
