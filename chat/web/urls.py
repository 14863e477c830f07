from django.urls import path

from chat.web import views

urlpatterns = [
    path("", views.new_conversation, name="chat"),
    path("conversations/", views.older_conversations, name="older_conversations"),
    path("c/<uuid:key>/", views.conversation, name="conversation"),
    path("c/<uuid:key>/before/<int:turn_id>/", views.earlier_turns, name="earlier_turns"),
    path("c/<uuid:key>/send/", views.send, name="send"),
    path("c/<uuid:key>/stop/", views.stop, name="stop"),
    path("turns/<int:turn_id>/continue/", views.carry_on, name="continue"),
    path("calls/<int:call_id>/approve/", views.approve, name="approve"),
    path("calls/<int:call_id>/deny/", views.deny, name="deny"),
]
