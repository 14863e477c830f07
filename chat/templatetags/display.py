"""Filters that the chat and the inspector share."""

import json

from django import template
from django.utils.safestring import SafeString, mark_safe

from chat.agent import text
from chat.markdown import to_html

register = template.Library()
register.filter("visible", text.visible)


@register.filter
def markdown(source: str) -> SafeString:
    return mark_safe(to_html(source))


@register.filter
def duration(seconds: float | None) -> str:
    if seconds is None:
        return ""
    if seconds < 0.9995:
        return f"{seconds * 1000:.0f} ms" if seconds >= 0.001 else "<1 ms"
    if seconds < 59.95:
        return f"{seconds:.1f} s"
    minutes, rest = divmod(round(seconds), 60)
    return f"{minutes} min {rest} s" if minutes < 60 else f"{minutes // 60} h {minutes % 60} min"


@register.filter
def number(value: float) -> str:
    return f"{value:,.0f}"


@register.filter
def words(status: str) -> str:
    return status.replace("_", " ")


@register.filter
def plain(value: object) -> str:
    """A string as it is, and anything else as indented JSON."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=2)


@register.filter
def entries(mapping: dict[str, object] | None) -> list[tuple[str, object]]:
    """In a template, `mapping.items` would find an argument that is named "items"."""
    return list((mapping or {}).items())
