"""Handlers as they are before the upgrade. new_code.py has them as they are after it."""

from django_leasejobs import job


@job(name="greet")
def greet(name):
    return f"Hello, {name}!"


@job(name="welcome")
def welcome():
    return "Welcome, stranger!"


@job(name="post")
def post(account):
    return "Posted out of order."


@job(name="mail")
def mail(customer):
    return "Mailed out of turn."


@job(name="knock", key="{door}")
def knock(door):
    return "Not debounced."


@job(name="climb")
def climb():
    return "Climbed without on_dead."


@job(name="travel")
def travel():
    return "Packed twice."


def enqueue_last():
    """A job that a worker takes only after it has looked at those with a higher priority."""
    return greet.using(priority=-100).enqueue("Ada").pk


@job(name="relay")
def relay():
    return "Relayed without its headers."
