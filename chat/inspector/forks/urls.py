from django.urls import path

from chat.inspector.forks import views

urlpatterns = [
    path("<int:turn_id>/fork/", views.fork, name="fork"),
    path("<int:left_id>/compare/<int:right_id>/", views.compare, name="compare"),
]
