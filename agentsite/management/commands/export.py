import sys
from contextlib import suppress
from typing import Any
from uuid import UUID

from django.core.management.base import BaseCommand, CommandError, CommandParser

from chat.inspector.export.files import FORMATS, export
from chat.models import Conversation, Turn


class Command(BaseCommand):
    help = "Print a turn or a conversation as JSON or Markdown."
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("id", metavar="ID", help="a turn's number or a conversation's key")
        parser.add_argument("--format", choices=list(FORMATS), default="json")

    def handle(self, *, id: str, format: str, **options: Any) -> None:
        # As bytes, so that the file is UTF-8 whatever the console's encoding.
        sys.stdout.buffer.write(export(_find(id), format))


def _find(name: str) -> Turn | Conversation:
    with suppress(ValueError, Conversation.DoesNotExist):
        return Conversation.objects.get(key=UUID(name))
    with suppress(ValueError, Turn.DoesNotExist):
        return Turn.objects.get(pk=int(name))
    raise CommandError(f"No turn has the number {name!r}, and no conversation has it as its key.")
