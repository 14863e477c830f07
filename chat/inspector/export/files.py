"""A turn or a conversation as the bytes of a file."""

import json

from chat.inspector.export.document import add_requests, document
from chat.inspector.export.markdown import to_markdown
from chat.models import Conversation, Turn

FORMATS = {"json": "application/json", "md": "text/markdown; charset=utf-8"}


def export(subject: Turn | Conversation, format: str) -> bytes:
    if isinstance(subject, Turn):
        conversation, turns = subject.conversation, Turn.objects.filter(pk=subject.pk)
    else:
        conversation, turns = subject, subject.turns.all()
    content = document(conversation, turns)
    if format == "md":
        return to_markdown(content).encode()
    add_requests(content, conversation, turns)
    return json.dumps(content).encode() + b"\n"
