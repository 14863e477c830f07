"""Regression cases that are kept in the database, and their runs from the browser."""

from django.conf import settings
from django.db import models
from django.urls import reverse
from django.utils import timezone

from chat.models.turns import Turn


class KeptCase(models.Model):
    """It quotes its source, so it has the same readers and is deleted with it."""

    source = models.ForeignKey(Turn, models.CASCADE, related_name="+")
    author = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.SET_NULL, null=True, related_name="+"
    )
    saved_at = models.DateTimeField(default=timezone.now)
    name = models.TextField()
    text = models.TextField()  # The file as it was typed, with its comments.

    class Meta:
        default_permissions = ()
        permissions = [("run_cases", "Can run kept cases")]

    def __str__(self) -> str:
        return f"Case {self.pk}"

    def get_absolute_url(self) -> str:
        return reverse("kept_case", args=[self.pk])


class CaseRun(models.Model):
    owner = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, related_name="+")
    created_at = models.DateTimeField(default=timezone.now)
    draft = models.JSONField(default=dict)  # The fields of an Experiment that it changes.

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"Run {self.pk}"

    def get_absolute_url(self) -> str:
        return reverse("case_run", args=[self.pk])


class Trial(models.Model):
    """One case, once. It has no turn until there is room for it."""

    run = models.ForeignKey(CaseRun, models.CASCADE, related_name="trials")
    case = models.ForeignKey(KeptCase, models.CASCADE, related_name="+")
    turn = models.ForeignKey(Turn, models.CASCADE, null=True, related_name="+")
    failures = models.JSONField(null=True)  # None until it is judged, and empty if it passed.

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return f"Trial {self.pk}"
