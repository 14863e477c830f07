from django.urls import path

from chat.inspector.overview import views

urlpatterns = [
    path("", views.traces, name="traces"),
    path("turns.csv", views.traces_csv, name="traces_csv"),
    path("usage/", views.usage_page, name="usage"),
]
