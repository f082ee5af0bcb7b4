from django.contrib import admin

from .models import Account, Invoice, Mail

admin.site.register(
    Account,
    list_display=("id", "name", "email", "country", "monthly_fee"),
    list_display_links=("name",),
    list_editable=("email", "country"),
    list_filter=("country",),
    search_fields=("name", "email"),
)
admin.site.register(Invoice, list_display=("id", "account", "period", "amount", "created_at"))
admin.site.register(Mail, list_display=("subject", "to", "requests", "delivered"))
