from django.urls import path

from chat.inspector.overview import views

urlpatterns = [
    path("", views.traces, name="traces"),
    path("usage/", views.traces, name="usage"),
]
