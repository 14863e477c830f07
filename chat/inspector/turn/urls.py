from django.urls import include, path

from chat.inspector.turn import details, views

step = [
    path("", details.step),
    path("request", details.exact_request, name="exact_request"),
    path("curl", details.as_curl, name="as_curl"),
    path("messages/<int:first>-<int:last>/", details.messages),
    path("messages/<int:number>/", details.message),
]

# A trace refers to the unnamed ones by relative addresses: reversing hundreds would be slow.
urlpatterns = [
    path("<int:turn_id>/", views.trace, name="trace"),
    path("<int:turn_id>/since/<int:version>/", views.changes, name="trace_changes"),
    path("<int:turn_id>/steps/<int:step_id>/", include(step)),
    path("<int:turn_id>/calls/<int:call_id>/", details.call),
    path("conversations/<uuid:key>/", views.conversation_trace, name="conversation_trace"),
]
