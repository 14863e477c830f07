"""The tools that servers last listed. Reading them never waits for a server."""

import difflib
import json
from dataclasses import dataclass
from datetime import datetime

from tools_app.definition import Tool
from tools_app.mcp.models import McpServer, McpTool


@dataclass(frozen=True)
class Change:
    at: datetime
    lines: list[tuple[str, str]]  # Each is "added", "removed" or "same", and its text.


def tools() -> dict[str, Tool]:
    """Each also has `server`, its McpServer."""
    rows = list(McpTool.objects.filter(server__enabled=True))
    if not rows:
        return {}
    from tools_app.mcp.remote import RemoteTool  # A site without servers is spared jsonschema.

    servers = McpServer.objects.in_bulk()
    return {r.name: RemoteTool(r, servers[r.server_id]) for r in rows if r.server_id in servers}


def changed() -> set[str]:
    """The tools with a change that no admin has marked as seen."""
    return set(McpTool.objects.exclude(previous="").values_list("name", flat=True))


def change(name: str) -> Change | None:
    """How the tool differs from what admins last accepted, if it does."""
    row = McpTool.objects.filter(name=name).exclude(previous="").first()
    if not (row and row.changed_at):
        return None
    old, new = _lines(row.previous), _lines(row.definition)
    kinds = {"+": "added", "-": "removed", " ": "same"}
    lines = list(difflib.unified_diff(old, new, n=4, lineterm=""))[3:]
    return Change(
        row.changed_at,
        [(kinds[line[0]], line[1:]) if line[0] in kinds else ("same", "…") for line in lines],
    )


def mark_seen(name: str) -> None:
    McpTool.objects.filter(name=name).update(previous="")


def _lines(definition: str) -> list[str]:
    parts = json.loads(definition)
    schema = json.dumps(parts["parameters"], indent=2, sort_keys=True, ensure_ascii=False)
    lines = [*parts["description"].split("\n"), "", *schema.split("\n")]
    # Instructions can be written in characters that a model reads and a person does not see.
    return ["".join(c if c.isprintable() else ascii(c)[1:-1] for c in line) for line in lines]
