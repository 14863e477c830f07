from django.db import models

from chat.models.conversations import Conversation


class Piece(models.Model):
    """One distinct stretch of request text. chat.models.requests writes and reads these."""

    key = models.CharField(max_length=32, primary_key=True)
    # Tool schemas and parameters hold no user content, and all conversations share them.
    conversation = models.ForeignKey(Conversation, models.CASCADE, null=True, related_name="+")
    kind = models.CharField(max_length=16)
    tool = models.CharField(max_length=200)  # Whose result it is.
    size = models.IntegerField()  # In bytes, as sent.
    # A JSON list of literal strings and of [field, row id, length] for a text kept elsewhere.
    parts = models.TextField()

    def __str__(self) -> str:
        return self.key
