from django.db import models


class Tally(models.Model):
    """The usage of one model, user or tool in one period. See chat.inspector.overview.tallies."""

    grain = models.CharField(max_length=8)  # hour, day or month.
    period = models.CharField(max_length=16)
    scope = models.CharField(max_length=32)  # Whose turns it counts.
    dimension = models.CharField(max_length=8)  # model, user or tool.
    name = models.CharField(max_length=200)
    # JSON objects of counts. In Python they can neither overflow nor round.
    sums = models.TextField()
    times = models.TextField()

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["scope", "grain", "period", "dimension", "name"], name="one_tally"
            )
        ]

    def __str__(self) -> str:
        return f"Tally {self.pk}"
