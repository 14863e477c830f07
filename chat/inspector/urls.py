from django.urls import path

from chat.inspector import views

urlpatterns = [
    path("", views.traces, name="traces"),
    path("<int:turn_id>/", views.trace, name="trace"),
    path("<int:turn_id>/steps/<int:step_id>/request", views.exact_request, name="exact_request"),
]
