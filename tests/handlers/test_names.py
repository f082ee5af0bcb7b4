"""A job runs the function that a plain call runs, or `enqueue` says why it cannot."""

import functools
import pickle
import subprocess
import sys

import pytest
from django.apps import apps

from django_leasejobs import job
from django_leasejobs.core import registry
from django_leasejobs.exceptions import InvalidArguments, InvalidOption
from django_leasejobs.models import Job
from django_leasejobs.schedules import declarations
from tests.handlers.helpers import result_of, warnings

GREET = """
def bare(func):
    def wrapper(*args, **kwargs):
        return func(*args, **kwargs)
    return wrapper

@job
@bare
def greet(n):
    return f"greet {n}"
"""
SHARING = {
    "no wraps": GREET + "@job\n@bare\ndef erase(n): return f'erase {n}'",
    "lambdas": "greet = job(lambda n: f'greet {n}')\nerase = job(lambda n: f'erase {n}')",
    "closures": """
        def make(verb):
            @job
            def act(n): return f"{verb} {n}"
            return act
        greet, erase = make("greet"), make("erase")
    """,
    "defaults": """
        greet, erase = [job(lambda n, verb=verb: f"{verb} {n}") for verb in ("greet", "erase")]
    """,
    "bound methods": """
        class Action:
            def __init__(self, verb): self.verb = verb
            def run(self, n): return f"{self.verb} {n}"
        greet, erase = job(Action("greet").run), job(Action("erase").run)
    """,
    "one def twice": """
        @job
        def erase(n): return f"greet {n}"
        greet = erase
        @job
        def erase(n): return f"erase {n}"
    """,
}


@pytest.mark.parametrize("case", SHARING)
def test_a_function_whose_name_runs_another_is_never_enqueued(module, case):
    for _ in ("imported", "reloaded"):
        shop = module(SHARING[case])
        for enqueue in (
            shop.greet.enqueue,
            shop.greet.bind,
            shop.greet.using(priority=1).enqueue,
            lambda n, shop=shop: shop.greet.enqueue_many([{"n": n}]),
        ):
            with pytest.raises(InvalidOption, match="Give each its own name="):
                enqueue(7)
        assert shop.greet(7) == pickle.loads(pickle.dumps(shop.greet))(7) == "greet 7"
        assert result_of(shop.erase.enqueue(7)) == "erase 7"
        assert warnings() == ["leasejobs.W011"]
    assert Job.objects.count() == 2


def test_one_wrapper_without_wraps_keeps_its_stored_name_and_gets_a_warning(module):
    stored = module(GREET).greet.enqueue(7)
    assert (stored.name, result_of(stored)) == ("shop_jobs.bare.<locals>.wrapper", "greet 7")
    assert warnings() == ["leasejobs.W010"]


def test_a_late_import_does_not_take_a_name_that_workers_have(module, monkeypatch):
    with monkeypatch.context() as starting:
        starting.setattr(apps, "ready", False)
        shop = module(GREET)
    late = module("from shop_jobs import bare\nerase = job(bare(lambda n: 'erased'))", "shop_views")
    assert result_of(shop.greet.enqueue(7)) == "greet 7"
    assert "shop_jobs" in registry.modules()
    with pytest.raises(InvalidOption, match="own name="):
        late.erase.enqueue(7)


def test_a_handler_from_before_a_reload_runs_the_new_code(module):
    old = module("@job\ndef greet(n): return 'old'").greet
    module("\n@job\ndef greet(n): return 'new'")
    assert (result_of(old.enqueue(1)), warnings()) == ("new", [])


def test_a_factory_may_repeat_itself_or_give_names():
    def make(verb, **options):
        return job(**options)(lambda: verb)

    first, _ = make("same"), make("same")
    named = [make(verb, name=verb) for verb in ("greet", "erase")]
    assert [result_of(each.enqueue()) for each in (first, *named)] == ["same", "greet", "erase"]


ABOVE = {
    "wraps": """
        def above(func):
            @functools.wraps(func)
            def wrapper(*args): return func(*args) + 1
            return wrapper
    """,
    "proxy": """
        import wrapt
        above = wrapt.decorator(lambda func, instance, args, kwargs: func(*args) + 1)
    """,
}


@pytest.mark.parametrize("case", ABOVE)
def test_a_decorator_above_job_is_never_skipped_in_silence(module, case):
    shop = module(ABOVE[case] + "\n        @above\n        @job\n        def count(n): return n")
    assert shop.count(1) == 2
    with pytest.raises(InvalidOption, match="Put @job above"):
        shop.count.enqueue(1)
    assert warnings() == ["leasejobs.W012"]


METHODS = """
class Mailer:
    @job
    def send(self, to=None): return [type(self).__name__, to]

    @classmethod
    @job
    def build(cls, to=None): return [cls.__name__, to]

    @staticmethod
    @job
    def outer(to): return to

    @job
    @staticmethod
    def inner(to): return to

    @job
    def bare(to): return to
"""


def test_a_method_is_called_as_one_and_is_not_enqueued_with_shifted_arguments(module):
    mailer = module(METHODS).Mailer()
    assert mailer.send("ann") == mailer.build("ann") == ["Mailer", "ann"]
    for method in (mailer.send, mailer.build, type(mailer).build):
        with pytest.raises(InvalidOption, match="Make it a function or a @staticmethod"):
            method.enqueue("ann")
    with pytest.raises(InvalidArguments, match="It is a method"):
        type(mailer).send.enqueue(to="ann")
    with pytest.raises(InvalidOption, match="class method"):
        job(classmethod(lambda cls: None))
    assert warnings() == ["leasejobs.W013"] * 2


def test_a_static_method_is_a_handler(module):
    mailer = module(METHODS).Mailer()
    for method in (mailer.outer, mailer.inner, mailer.bare):
        assert method("ann") == result_of(method.enqueue("ann")) == "ann"


def test_a_bound_class_method_is_a_handler(module):
    shop = module("""
        class Mailer:
            @classmethod
            def build(cls, to): return [cls.__name__, to]
        build = job(Mailer.build)
    """)
    assert (result_of(shop.build.enqueue("ann")), warnings()) == (["Mailer", "ann"], [])


def test_a_schedule_whose_handler_has_lost_its_name_fails_the_check(module, monkeypatch):
    monkeypatch.setattr(declarations, "_declared", {})
    monkeypatch.setattr(declarations, "_handlers", {})
    module(
        GREET
        + "from django_leasejobs import schedule\nschedule('hello', greet, every=60, args=[7])\n"
        + "erase = job(bare(lambda n: n))"
    )
    assert warnings() == ["leasejobs.E005", "leasejobs.W011"]


class Adder:
    def __call__(self, n):
        return n + 2


@pytest.mark.parametrize("adder", [Adder(), functools.partial(lambda step, n: n + step, 2)])
def test_a_callable_object_or_a_partial_needs_a_name(adder):
    with pytest.raises(InvalidOption, match="Give it one with name="):
        job(adder)
    handler = job(name="add", key="{n}")(adder)
    stored = handler.enqueue(5)
    assert (handler(5), result_of(stored), stored.key) == (7, 7, "5")
    assert pickle.loads(pickle.dumps(handler)) is registry.find("add").handler


def test_a_scripts_handler_is_refused_unless_it_has_a_name_or_the_script_drains():
    script = """if True:
        import django; django.setup()
        from django_leasejobs import job
        @job
        def send(): ...
        job(name="mail")(lambda: None).bind()
        try:
            send.bind()
        except TypeError as error:
            print(error)
        import django_leasejobs.testing
        send.bind()
    """
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert "__main__.send cannot be enqueued" in output
    assert "Declare it in an app's jobs.py" in output
