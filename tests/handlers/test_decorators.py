"""Decorators under `@job`, which may supply, consume or rename arguments."""

import asyncio
import functools
from unittest import mock

import pydantic
import pytest
import tenacity
import wrapt
from django.db import transaction

from django_leasejobs import job
from django_leasejobs.exceptions import InvalidArguments, InvalidOption
from django_leasejobs.testing import assert_enqueued, assert_not_enqueued
from tests.handlers.helpers import result_of


def supplies_first(func):
    @functools.wraps(func)
    def wrapper(*args, **kwargs):
        return func("db", *args, **kwargs)

    return wrapper


@wrapt.decorator
def wrapt_supplies_first(wrapped, instance, args, kwargs):
    return wrapped("db", *args, **kwargs)


class SuppliesFirst:
    def __init__(self, func):
        functools.update_wrapper(self, func)
        self.func = func

    def __call__(self, *args, **kwargs):
        return self.func("db", *args, **kwargs)


def supplies_keyword(func):
    @functools.wraps(func)
    def wrapper(*args, **kwargs):
        return func(*args, db="db", **kwargs)

    return wrapper


def stores_keyword(func):
    @functools.wraps(func)
    def wrapper(*args, **kwargs):
        kwargs.setdefault("db", "db")
        return func(*args, **kwargs)

    return wrapper


def consumes_first(func):
    @functools.wraps(func)
    def wrapper(tenant, *args, **kwargs):
        return [tenant, func(*args, **kwargs)]

    return wrapper


def consumes_keyword(func):
    @functools.wraps(func)
    def wrapper(*args, tenant, **kwargs):
        return [tenant, func(*args, **kwargs)]

    return wrapper


def pops_keyword(func):
    @functools.wraps(func)
    def wrapper(*args, **kwargs):
        return [kwargs.pop("tenant"), func(*args, **kwargs)]

    return wrapper


def renames(func):
    @functools.wraps(func)
    def wrapper(*args, **kwargs):
        kwargs["account"] = kwargs.pop("customer")
        return func(*args, **kwargs)

    return wrapper


def loads(func):
    @functools.wraps(func)
    def wrapper(account_id):
        return func(f"account {account_id}")

    return wrapper


def logs(func):
    @functools.wraps(func)
    def wrapper(*args, **kwargs):
        print(f"{func.__name__}: {args} {kwargs}", kwargs.get("account"))
        return func(*args, **kwargs)

    return wrapper


@wrapt.decorator
def wrapt_passes(wrapped, instance, args, kwargs):
    return wrapped(*args, **kwargs)


def invoice(account, period="jan"):
    return f"{account} {period}"


KEYS = ["{account}:{period}", lambda period, account: f"{account}:{period}"]
PASSING = [logs, transaction.atomic, tenacity.retry, pydantic.validate_call, wrapt_passes]


@pytest.mark.parametrize("decorator", [*PASSING, functools.cache])
def test_a_call_is_checked_through_a_decorator_that_passes_it_on(decorator):
    handler = job(key=lambda a, p: f"{a}:{p}")(decorator(invoice))
    stored = handler.enqueue(4)
    assert (stored.key, result_of(stored)) == ("4:jan", "4 jan")
    with pytest.raises(InvalidArguments, match="Did you mean 'account'"):
        handler.enqueue(acount=4)


@pytest.mark.parametrize("key", KEYS)
@pytest.mark.parametrize("decorator", [supplies_first, wrapt_supplies_first, SuppliesFirst])
def test_a_supplied_argument_does_not_shift_what_the_key_sees(decorator, key):
    @job(key=key)
    @logs
    @decorator
    def bill(db, account=None, period="jan"):
        return [db, account]

    stored = bill.enqueue(4)
    assert (stored.key, result_of(stored)) == ("4:jan", bill(4))
    assert bill.enqueue(account=4).duplicate
    with pytest.raises(InvalidArguments, match=r"It takes \(account, period\)"):
        bill.enqueue(1, 2, 3)


@pytest.mark.parametrize("key", KEYS)
@pytest.mark.parametrize("decorator", [supplies_keyword, stores_keyword])
def test_a_supplied_keyword_is_not_asked_of_the_caller(decorator, key):
    @job(key=key)
    @decorator
    def bill(account, period="jan", *, db):
        return [db, account]

    stored = bill.enqueue(4)
    assert (stored.key, result_of(stored)) == ("4:jan", ["db", 4])
    assert assert_enqueued(bill, account=4) == stored
    assert_not_enqueued(bill, 5)


@pytest.mark.parametrize(
    "key", ["{tenant}:{account}", lambda account, tenant: f"{tenant}:{account}"]
)
@pytest.mark.parametrize(
    ("decorator", "args", "kwargs"),
    [
        (consumes_first, ("t", 4), {}),
        (consumes_keyword, (4,), {"tenant": "t"}),
        (pops_keyword, (4,), {"tenant": "t"}),
    ],
)
def test_a_consumed_argument_is_stored_and_can_be_in_the_key(decorator, args, kwargs, key):
    stored = job(key=key)(decorator(invoice)).enqueue(*args, **kwargs)
    assert (stored.key, result_of(stored)) == ("t:4", ["t", "4 jan"])


@pytest.mark.parametrize("key", ["{account_id}", "{account}"])
def test_a_key_may_use_either_name_of_an_argument_that_a_wrapper_replaces(key):
    stored = job(key=key)(loads(invoice)).enqueue(4)
    assert (stored.key, result_of(stored)) == ("4", "account 4 jan")


def test_a_key_never_takes_a_default_in_place_of_a_renamed_argument():
    bill = renames(lambda account=None: account)
    stored = job(key="{customer}")(bill).enqueue(customer=4)
    assert (stored.key, result_of(stored)) == ("4", 4)
    with pytest.raises(InvalidOption, match="does not fit these arguments"):
        job(key="{account}")(bill).enqueue(customer=4)


def test_a_wrapper_that_cannot_be_followed_takes_any_call_and_its_key_does_not_guess():
    @job(key="{account}")
    @mock.patch("os.getlogin")
    def bill(account, getlogin):
        return account

    assert result_of(bill.using(key="k").enqueue(4)) == 4
    with pytest.raises(InvalidOption, match="Pass them by keyword"):
        bill.enqueue(4)


def test_a_pydantic_alias_is_a_good_call():
    @job
    @pydantic.validate_call
    def bill(account: int = pydantic.Field(alias="customer")):
        return account

    assert result_of(bill.enqueue(customer="4")) == 4


@pytest.mark.parametrize("decorator", [logs, tenacity.retry, wrapt_passes, pydantic.validate_call])
def test_an_async_handler_is_awaited_under_any_decorator(decorator):
    @job
    @decorator
    async def double(n):
        return await asyncio.sleep(0, 2 * n)

    assert result_of(double.enqueue(4)) == 8


def test_any_awaitable_that_a_handler_returns_is_awaited():
    class Later:
        def __await__(self):
            return asyncio.sleep(0, "ran").__await__()

    assert result_of(job(lambda: Later()).enqueue()) == "ran"  # noqa: PLW0108
