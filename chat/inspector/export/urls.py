from django.urls import path

from chat.inspector.export import views

urlpatterns = [
    path("<int:turn_id>/export.<str:format>", views.export_turn, name="export_turn"),
    path(
        "conversations/<uuid:key>/export.<str:format>",
        views.export_conversation,
        name="export_conversation",
    ),
    path("conversations/<uuid:key>/delete", views.delete_conversation, name="delete_conversation"),
]
