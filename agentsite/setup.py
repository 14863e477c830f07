"""Bring the database and the static files up to date. Safe when processes start together."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from django.conf import settings
from django.contrib.staticfiles import finders
from django.core.management import call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from filelock import FileLock

MIGRATION_LOCK = 0x4147454E54  # Any number that other users of the database are unlikely to pick.
UNUSED_STATIC = ["*-4.js", "*-4.min.js", "i18n"]


@contextmanager
def _alone() -> Iterator[None]:
    if connection.vendor == "sqlite":
        with FileLock(settings.DATA_DIR / "setup.lock"):
            yield
        return
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_lock(%s)", [MIGRATION_LOCK])
    try:
        yield
    finally:
        connection.close()  # The lock ends with the session.


@cache
def migrate() -> None:
    with _alone():
        executor = MigrationExecutor(connection)
        if executor.migration_plan(executor.loader.graph.leaf_nodes()):
            call_command("migrate", interactive=False, verbosity=0, skip_checks=True)


def collect_static() -> None:
    """Compressing takes seconds, so it is done only when a source file has changed."""
    digest = hashlib.sha256()
    for finder in finders.get_finders():
        for name, storage in sorted(finder.list(UNUSED_STATIC), key=lambda found: found[0]):
            digest.update(name.encode() + Path(storage.path(name)).read_bytes())
    stamp = settings.STATIC_ROOT / "sources.sha256"
    with FileLock(settings.DATA_DIR / "setup.lock"):
        if not stamp.exists() or stamp.read_bytes() != digest.digest():
            call_command(
                "collectstatic", interactive=False, verbosity=0, clear=True, ignore=UNUSED_STATIC
            )
            stamp.write_bytes(digest.digest())
