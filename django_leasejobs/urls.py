from django.urls import path

from .monitoring import views

app_name = "leasejobs"

urlpatterns = [
    path("health/", views.health, name="health"),
    path("health/live/", views.live, name="live"),
    path("metrics/", views.metrics, name="metrics"),
    path("demand/", views.demand, name="demand"),
]
