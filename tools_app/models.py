from django.db import models


class ToolPolicy(models.Model):
    """What admins chose for a tool. A tool with no row has the defaults."""

    name = models.CharField(max_length=64, unique=True)
    # Apart from `asks`, so that switching a tool off and on again cannot loosen it.
    enabled = models.BooleanField(default=True)
    # Null follows the code: a tool asks for as long as it has side effects.
    asks = models.BooleanField(null=True)

    class Meta:
        verbose_name = "tool"

    def __str__(self) -> str:
        return self.name
