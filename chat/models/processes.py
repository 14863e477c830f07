from django.db import models


class Process(models.Model):
    """A running `serve` or `runworker`, as long as it keeps its row fresh."""

    name = models.CharField(max_length=32, primary_key=True)
    runs_turns = models.BooleanField()
    key_fingerprint = models.CharField(max_length=64)
    alive_until = models.DateTimeField()

    def __str__(self) -> str:
        return self.name
