from django.test import Client

from . import jobs


def order():
    response = Client().post("/order", headers={"X-Request-ID": "r1"})
    jobs.sweep.enqueue()
    return int(response.content)
