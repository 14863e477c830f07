import uuid

from django.conf import settings
from django.db import models
from django.urls import reverse
from django.utils import timezone

from chat.models import sql


class Conversation(models.Model):
    """A tree of turns. The path from its head back to the root is what the chat shows."""

    # The page picks it, so that it can listen for the answer before the first message is sent.
    key = models.UUIDField(unique=True, default=uuid.uuid4)
    owner = models.ForeignKey(
        settings.AUTH_USER_MODEL, models.CASCADE, null=True, related_name="+", db_index=False
    )
    title = models.CharField(max_length=80)
    head = models.ForeignKey(
        "Turn", models.DO_NOTHING, null=True, related_name="+", db_constraint=False, db_index=False
    )
    # Empty for a chat. See chat.models.experiments for the others, which go with their source.
    kind = models.CharField(max_length=8, default="")
    source = models.ForeignKey("Turn", models.CASCADE, null=True, related_name="experiments")
    tools_off = models.TextField(default="")  # Names, with spaces between them.
    updated_at = models.DateTimeField(default=timezone.now)

    class Meta:
        default_permissions = ()
        permissions = [("read_all_traces", "Can read everyone's traces")]
        indexes = [models.Index(fields=["owner", "updated_at"], name="conversations_by_owner")]

    def __str__(self) -> str:
        # Not the title: /admin/ lists these when a user is deleted, and must show no content.
        return f"Conversation {self.key}"

    def get_absolute_url(self) -> str:
        return reverse("conversation", args=[self.key])

    @classmethod
    def found(cls, where: str, *params: object) -> "Conversation | None":
        """For the path from a message to its first token. See chat.models.sql."""
        for conversation in sql.select(cls, "*", f"WHERE {where}", params):
            conversation.key = uuid.UUID(str(conversation.key))
            return conversation
        return None

    def path(self, to: int | None) -> list[int]:
        """The ids of the turns from the root to this one."""
        parents = dict(self.turns.values_list("id", "parent_id")) if to else {}
        path = []
        while to in parents:
            path.append(to)
            to = parents[to]
        return path[::-1]
