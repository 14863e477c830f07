from collections.abc import Sequence

from chat.models import Turn


def export_turns(rows: Sequence[Turn]) -> None:
    """Returns at once, and does nothing unless a collector is configured."""
