from django.urls import include, path

urlpatterns = [
    path("", include("chat.inspector.overview.urls")),
    path("", include("chat.inspector.turn.urls")),
    path("", include("chat.inspector.export.urls")),
    path("", include("chat.inspector.forks.urls")),
    path("", include("chat.inspector.cases.urls")),
]
