from django.urls import path

from chat.inspector.turn import views

urlpatterns = [
    path("<int:turn_id>/", views.trace, name="trace"),
    path("<int:turn_id>/steps/<int:step_id>/request", views.exact_request, name="exact_request"),
    path("conversations/<uuid:key>/", views.conversation_trace, name="conversation_trace"),
]
