from django.db import connection

from chat.inspector import digest, search
from chat.models import Turn
from tests.inspector.turn.runs import reads, varied
from tests.support.model import says

BYTES_IN_USE = {
    "sqlite": "SELECT (page_count - freelist_count) * page_size "
    "FROM pragma_page_count(), pragma_freelist_count(), pragma_page_size()",
    "postgresql": "SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables",
}


def bytes_in_use():
    digest.digest_pending()
    with connection.cursor() as cursor:
        cursor.execute(BYTES_IN_USE[connection.vendor])
        return int(cursor.fetchone()[0])


def test_a_turn_takes_space_in_proportion_to_its_steps(run):
    def added_by(pages):
        before = bytes_in_use()
        turn = run(*reads(pages), says("Done."))
        added = bytes_in_use() - before
        assert list(search.matching(Turn.objects, varied(2048, pages[-1]), {})) == [turn]
        return added

    added_by([1000])  # An empty table's first pages are not this turn's doing.
    thirty, sixty = added_by(range(30)), added_by(range(30, 90))

    print(f"30 steps: {thirty / 1000:.0f} KB. 60 steps: {sixty / 1000:.0f} KB.")
    assert 30 * 2048 < thirty <= 250_000
    assert sixty <= 2.4 * thirty
