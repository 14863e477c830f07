"""The search index has no model. See chat.inspector.search."""

from django.apps.registry import Apps
from django.db import migrations
from django.db.backends.base.schema import BaseDatabaseSchemaEditor

CREATE = {
    "sqlite": [
        "CREATE VIRTUAL TABLE chat_search"
        " USING fts5(terms, content='', detail=none, columnsize=0, tokenize=ascii)",
    ],
    "postgresql": [
        "CREATE TABLE chat_search (turn_id bigint PRIMARY KEY, terms tsvector NOT NULL)",
        "CREATE INDEX search_by_term ON chat_search USING gin (terms)",
    ],
}


def create(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    for statement in CREATE[editor.connection.vendor]:
        editor.execute(statement)


def drop(apps: Apps, editor: BaseDatabaseSchemaEditor) -> None:
    editor.execute("DROP TABLE chat_search")


class Migration(migrations.Migration):
    dependencies = [("chat", "0003_digest")]
    operations = [migrations.RunPython(create, drop)]
