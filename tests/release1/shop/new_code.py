"""Jobs that need something that an old worker lacks. Only new processes import this module.

A feature that changes what a stored job means adds one `@case` here. If it needs a handler that old
workers know too, declare that in old_code.py as well, under the same name.
"""

from contextvars import ContextVar

from celery import Celery

from django_leasejobs import command, job
from django_leasejobs.models import Job
from django_leasejobs.testing import drain
from django_leasejobs.workflows import send, step, wait_for

CASES = {}


def case(result):
    """The function enqueues one job and returns it. A new worker must give it this result."""

    def add(enqueue):
        CASES[enqueue.__name__] = enqueue, result

    return add


def enqueue_cases():
    return {name: [enqueue().pk, result] for name, (enqueue, result) in CASES.items()}


visitor = ContextVar("visitor", default="stranger")


@job(name="welcome")
def welcome():
    return f"Welcome, {visitor.get()}!"


@case(result="Welcome, Ada!")
def captured_context():
    token = visitor.set("Ada")
    enqueued = welcome.enqueue()
    visitor.reset(token)
    return enqueued


@job(name="wave")
def wave():
    return "Waved."


@case(result="Waved.")
def a_new_handler():
    return wave.enqueue()


@job(name="greet")
def greet(name, greeting="Hello"):
    return f"{greeting}, {name}!"


@case(result="Hi, Ada!")
def a_new_keyword_argument():
    return greet.enqueue("Ada", greeting="Hi")


@case(result="Ahoy, Ada!")
def a_new_positional_argument():
    return greet.enqueue("Ada", "Ahoy")


check = command("check", "--tag", "caches")


@case(result=None)
def a_management_command():
    return check.enqueue()


@job(name="post", ordered_by="{account}")
def post(account):
    return "Posted in order."


@case(result="Posted in order.")
def an_ordered_job():
    return post.enqueue("a")


@job(name="mail", fair_by="{customer}")
def mail(customer):
    return "Mailed in turn."


@case(result="Mailed in turn.")
def a_fair_job():
    return mail.enqueue("a")


@case(result="Hello, Ada!")
def a_job_that_expires():
    return greet.using(expires=86400).enqueue("Ada")


@job(name="knock", key="{door}", debounce=0.01)
def knock(door):
    return "Knocked."


@case(result="Knocked.")
def a_debounced_job():
    return knock.enqueue(1)


@job(name="climb", on_dead=greet)
def climb():
    return "Climbed."


@case(result="Climbed.")
def a_job_with_on_dead():
    return climb.enqueue()


celery_app = Celery(broker="leasejobs://", fixups=[])


@celery_app.task(name="relay", bind=True)
def relay(self):
    return f"Relayed for {self.request.headers['sender']}."


@case(result="Relayed for Ada.")
def a_celery_task():
    return Job.objects.get(task_id=relay.apply_async(headers={"sender": "Ada"}).id)


@step
def pack():
    return "Packed once."


@job(name="travel")
def travel():
    return f"{pack()} {wait_for('train')}"


@case(result="Packed once. All aboard!")
def a_workflow_that_has_begun():
    """It is woken and ready, in a queue that the old worker serves."""
    begun = travel.using(queue="first-attempt").enqueue()
    drain(queues="first-attempt")
    send("train", "All aboard!")
    drain(queues="no-other")
    assert Job.objects.filter(pk=begun.pk, state="ready").update(queue="default", attempts=0)
    return begun
