from django.http import JsonResponse
from django.urls import path

from django_leasejobs import actions
from django_leasejobs.models import DeadLetter
from django_leasejobs.workflows import send

from . import jobs
from .models import Account


def pay(request):
    jobs.credit.enqueue_many(
        {"payment": payment, "amount": amount}
        for payment, amount in [("p1", 10), ("p1", 10), ("p2", 5)]
    )
    first, second = jobs.charge_fee.enqueue(), jobs.charge_fee.enqueue()
    return JsonResponse({"one fee": first.pk == second.pk})


def thaw(request):
    Account.objects.update(frozen=False)
    return JsonResponse({"replayed": actions.replay(DeadLetter.objects.all())})


def decide(request):
    answers = [(3, True), (3, False), (4, False)]
    return JsonResponse({"first": [send(f"approved:{n}", answer) for n, answer in answers]})


urlpatterns = [path("pay", pay), path("thaw", thaw), path("decide", decide)]
