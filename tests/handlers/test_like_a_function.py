"""A handler goes wherever its function goes."""

import asyncio
import copy
import enum
import functools
import inspect
import pickle
import sys
from unittest import mock

import pytest
import tenacity
from asgiref.sync import iscoroutinefunction
from django.contrib import admin
from django.db import transaction
from django.dispatch import Signal

from django_leasejobs import job
from django_leasejobs.core.handlers import spec_of
from django_leasejobs.exceptions import InvalidArguments
from tests.handlers.helpers import result_of
from tests.testapp.jobs import basics
from tests.testapp.models import Effect


def test_pickle_and_copy_give_the_handler_itself():
    for clone in (copy.copy, copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))):
        assert clone(basics.keyed) is basics.keyed
        stored = clone(basics.echo.using(queue="mail").using(priority=3)).enqueue(1)
        assert (stored.queue, stored.priority) == ("mail", 3)
        assert clone(basics.echo.bind(2)).enqueue().args == [2]


def test_autospec_checks_calls_and_has_the_methods():
    with mock.patch.object(basics, "divide", autospec=True) as divide:
        basics.divide.enqueue(6, 3)
        basics.divide(6, 3)
        with pytest.raises(TypeError):
            basics.divide(1, 2, 3)
    divide.enqueue.assert_called_once_with(6, 3)
    divide.assert_called_once_with(6, 3)


@pytest.mark.parametrize("target", [basics.echo, type(basics.echo)])
def test_enqueue_can_be_patched_and_comes_back(target):
    with mock.patch.object(target, "enqueue") as enqueue:
        basics.echo.enqueue(1)
    enqueue.assert_called_once_with(1)
    assert basics.echo.enqueue(2).args == [2]


async def fetch(url: str, *, retries: int = 3) -> str:
    return url


def test_inspect_sees_the_function():
    handler = job(fetch)
    assert inspect.signature(handler) == inspect.signature(fetch)
    assert inspect.get_annotations(handler) == inspect.get_annotations(fetch)
    assert inspect.iscoroutinefunction(handler)
    assert iscoroutinefunction(job(name="part")(functools.partial(fetch, "a")))
    assert not iscoroutinefunction(basics.echo)
    assert asyncio.run(mock.create_autospec(handler, return_value="b")("a")) == "b"


def test_it_is_a_signal_receiver_and_a_commit_hook(settings, django_capture_on_commit_callbacks):
    @job
    async def receiver(sender, **kwargs):
        return sender

    settings.DEBUG, signal, calls = True, Signal(), []
    signal.connect(receiver)
    assert signal.send("shop") == [(receiver, "shop")]
    with django_capture_on_commit_callbacks(execute=True):
        transaction.on_commit(job(lambda: calls.append(1)), robust=True)
    assert calls == [1]


def test_as_a_class_attribute_it_is_not_bound():
    class Export:
        handler = basics.echo

    assert result_of(Export().handler.enqueue(4)) == Export().handler(4) == 4
    assert enum.Enum("Kind", {"ECHO": basics.echo}).ECHO.value is basics.echo


def test_it_has_the_attributes_that_decorators_set(rf, admin_user):
    @job
    @admin.action(description="Publish them", permissions=["change"])
    @tenacity.retry
    def publish(modeladmin, request, queryset): ...

    class EffectAdmin(admin.ModelAdmin):
        actions = [publish]

    request = rf.get("/")
    request.user = admin_user
    choices = EffectAdmin(Effect, admin.site).get_action_choices(request)
    assert ("publish", "Publish them") in choices
    publish(None, None, None)
    assert (publish.allowed_permissions, publish.statistics["attempt_number"]) == (["change"], 1)


@pytest.mark.skipif(sys.version_info < (3, 14), reason="Older Pythons evaluate annotations.")
def test_an_annotation_may_name_what_only_a_type_checker_imports(module):
    shop = module("""
        from django.db import transaction
        from tests.testapp.tasks import task

        def key(amount: Decimal) -> Key: return str(amount)

        @job(key=key)
        @transaction.atomic
        def charge(amount: Decimal, card: cards.Card | None = None) -> Receipt: return amount

        @task
        def refund(amount: Decimal) -> Receipt: return amount
    """)
    assert result_of(shop.charge.enqueue(5)) == 5
    assert str(spec_of(shop.refund).parameters.signature) == "(amount: Decimal) -> Receipt"
    with pytest.raises(InvalidArguments, match=r"It takes \(amount, card\)"):
        shop.charge.enqueue()
