"""Which tools a model is offered, and on what terms."""

from dataclasses import dataclass

from tools_app import registry
from tools_app.definition import Tool
from tools_app.models import ToolPolicy

RESULT_CAP = 20_000


@dataclass(frozen=True)
class Offer:
    tool: Tool
    description: str
    asks: bool
    timeout: float
    result_cap: int


def offered() -> dict[str, Offer]:
    """Read in one query and never cached, so a change reaches every worker in mid-turn."""
    rows = ToolPolicy.objects.values_list("name", "enabled", "asks")
    chosen = {name: (enabled, asks) for name, enabled, asks in rows}
    offers = {}
    for name, tool in registry.tools.items():
        enabled, asks = chosen.get(name, (True, None))
        if enabled and not tool.missing():
            offers[name] = offer(tool, asks)
    return offers


def offer(tool: Tool, asks: bool | None = None) -> Offer:
    asks = tool.side_effects if asks is None else asks
    return Offer(tool, tool.description, asks, tool.timeout, RESULT_CAP)


def set_enabled(name: str, enabled: bool) -> None:
    ToolPolicy.objects.update_or_create(name=name, defaults={"enabled": enabled})


def set_asks(name: str, asks: bool) -> None:
    # Letting a harmless tool run unasked is no consent to side effects that it gains later.
    follows_code = not asks and not registry.tools[name].side_effects
    ToolPolicy.objects.update_or_create(
        name=name, defaults={"asks": None if follows_code else asks}
    )
