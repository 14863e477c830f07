from django.urls import include, path

urlpatterns = [
    path("", include("chat.inspector.overview.urls")),
    path("", include("chat.inspector.turn.urls")),
    path("", include("chat.inspector.export.urls")),
]
