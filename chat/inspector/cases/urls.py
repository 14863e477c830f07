from django.urls import path

from chat.inspector.cases import views

urlpatterns = [
    path("<int:turn_id>/case/", views.save_case, name="save_case"),
    path("cases/", views.cases, name="cases"),
    path("cases/<int:case_id>/", views.kept_case, name="kept_case"),
    path("cases/runs/<int:run_id>/", views.case_run, name="case_run"),
]
