from django.urls import include, path

urlpatterns = [path("leasejobs/", include("django_leasejobs.urls"))]
