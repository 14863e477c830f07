from django.db import models

from chat.models.turns import Turn


class Finding(models.Model):
    """One sentence on what went wrong in a turn. See chat.inspector.findings."""

    turn = models.ForeignKey(Turn, models.CASCADE, related_name="findings")
    kind = models.CharField(max_length=32)
    text = models.TextField()
    anchor = models.CharField(max_length=64)  # The id of its evidence in the trace's page.

    class Meta:
        indexes = [models.Index(fields=["kind", "turn"], name="findings_by_kind")]

    def __str__(self) -> str:
        return f"Finding {self.pk}"
