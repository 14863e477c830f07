from django.db import models
from django.utils import timezone


class Read(models.Model):
    """Someone was shown another person's content. See chat.inspector.access.

    It has names and numbers in place of links, so that it outlives what it speaks of.
    """

    at = models.DateTimeField(default=timezone.now)
    reader = models.CharField(max_length=150)
    reader_id = models.BigIntegerField("reader's id")
    owner = models.CharField(max_length=150)
    owner_id = models.BigIntegerField("owner's id")
    what = models.CharField(max_length=32)
    subject = models.CharField(max_length=36)  # A turn's number or a conversation's key.

    class Meta:
        verbose_name = "logged read"
        verbose_name_plural = "read log"
        default_permissions = ["view"]
        indexes = [models.Index(fields=["reader_id", "at"], name="reads_by_reader")]

    def __str__(self) -> str:
        return f"Read {self.pk}"
