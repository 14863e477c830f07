from django.urls import path

from chat.inspector.forks import views

urlpatterns = [
    path("<int:turn_id>/fork/", views.fork, name="fork"),
    path("<int:turn_id>/compare/", views.choose, name="compare_with"),
    path("<int:left_id>/compare/<int:right_id>/", views.compare, name="compare"),
    path(
        "<int:left_id>/compare/<int:right_id>/since/<int:version>/",
        views.changes,
        name="compare_changes",
    ),
]
