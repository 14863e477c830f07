import argparse
from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand, CommandParser

from chat import erasure
from chat.models import Turn


def days(text: str) -> float:
    if not 0 < float(text) < float("inf"):
        raise argparse.ArgumentTypeError("must be a number above 0")
    return float(text)


class Command(BaseCommand):
    help = "Delete the conversations in which nothing has happened for the retention period."
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument(
            "--days",
            type=days,
            default=settings.AGENTSITE_RETENTION_DAYS,
            help="the retention period (default: AGENTSITE_RETENTION_DAYS, or else for ever)",
        )
        parser.add_argument("--dry-run", action="store_true", help="only count them")
        parser.add_argument(
            "--vacuum",
            action="store_true",
            help="then rewrite the database, which holds up a server on SQLite until it is done",
        )

    def handle(self, *, days: float | None, dry_run: bool, **options: Any) -> None:
        if days is None:
            self.stdout.write("Nothing was deleted: give --days, or set AGENTSITE_RETENTION_DAYS.")
        elif dry_run:
            expired = erasure.idle_for(days)
            turns = Turn.objects.filter(conversation__in=expired)
            self._report("Would delete", expired.count(), turns.count())
        else:
            self._report("Deleted", *erasure.delete_conversations(erasure.idle_for(days)))
        if not dry_run:
            erasure.wipe(however_long=True)
            if options["vacuum"]:
                erasure.vacuum()

    def _report(self, verb: str, conversations: int, turns: int) -> None:
        self.stdout.write(f"{verb} {conversations:,} conversation(s) with {turns:,} turn(s).")
