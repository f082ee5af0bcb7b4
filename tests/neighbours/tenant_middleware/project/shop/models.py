from django.db import models
from modelsearch import index


class Order(index.Indexed, models.Model):
    item = models.TextField()

    search_fields = (index.SearchField("item"),)

    def __str__(self):
        return self.item
