from django.conf import settings

from django_leasejobs import job


@job
def price(net):
    return [settings.CONFIGURATION, settings.PRICE_FORMAT.format(net * (1 + settings.TAX / 100))]


def order():
    price.enqueue(8)
