"""A traceback whose stacks are remembered reads exactly as Python's own."""

import traceback

import pytest

from django_leasejobs.values.tracebacks import format_error


def caught(function, number):
    try:
        function(number)
    except BaseException as error:
        return error
    raise AssertionError


def plain(number):
    raise ValueError(f"two\nlines {number}")


def on_one_line(number):
    return 1 / number + [][number]


def caused(number):
    raise KeyError(number) from caught(plain, number)


def while_handling(number):
    try:
        caused(number)
    except KeyError as error:
        error.add_note(f"note {number}")
        on_one_line(number)


def grouped(number):
    raise ExceptionGroup("all", [caught(caused, number), caught(deep, number), OSError(number)])


def in_a_circle(number):
    first, second = caught(plain, number), caught(plain, -number)
    second.__cause__ = first
    raise first from second


def deep(number):
    return deep(number + 1) if number < 30 else compile("1 +", "typed", "exec")


@pytest.mark.parametrize(
    "function", [plain, on_one_line, caused, while_handling, grouped, in_a_circle, deep]
)
def test_the_text_is_pythons_own_each_time(function):
    for number in (0, 1, 2):
        error = caught(function, number)
        for first in (error.__traceback__, error.__traceback__.tb_next, None):
            expected = traceback.format_exception(type(error), error, first)
            assert format_error(error, first) == expected
