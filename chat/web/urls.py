from django.urls import path

from chat.web import attachments, tool_menu, views

urlpatterns = [
    path("", views.new_conversation, name="chat"),
    path("conversations/", views.older_conversations, name="older_conversations"),
    path("c/<uuid:key>/", views.conversation, name="conversation"),
    path("c/<uuid:key>/before/<int:turn_id>/", views.earlier_turns, name="earlier_turns"),
    path("c/<uuid:key>/send/", views.send, name="send"),
    path("c/<uuid:key>/stop/", views.stop, name="stop"),
    path("c/<uuid:key>/tools/", tool_menu.show, name="tool_menu"),
    path("c/<uuid:key>/tools/<name>/", tool_menu.switch, name="switch_tool"),
    path("attachments/<int:attachment_id>/", attachments.download, name="attachment"),
    path("attachments/<int:attachment_id>/image", attachments.image, name="attachment_image"),
    path("turns/<int:turn_id>/continue/", views.carry_on, name="continue"),
    path("calls/<int:call_id>/approve/", views.approve, name="approve"),
    path("calls/<int:call_id>/deny/", views.deny, name="deny"),
]
