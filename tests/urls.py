from importlib.util import find_spec

from django.contrib import admin
from django.urls import include, path

urlpatterns = [path("admin/", admin.site.urls)]

if find_spec("django_leasejobs.urls"):
    urlpatterns.append(path("leasejobs/", include("django_leasejobs.urls")))
