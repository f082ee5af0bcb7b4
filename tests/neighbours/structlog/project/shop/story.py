from django.test import Client

from . import jobs


def order():
    response = Client().post("/order")
    jobs.sweep.enqueue()
    return response.json()
