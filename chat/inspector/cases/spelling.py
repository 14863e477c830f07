"""YAML in which text stays text: `no`, `007` and `1.50` mean what they say.

Only a tool's arguments have other types, and they take JSON's.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

import yaml

from chat.agent.text import MAX_NESTING

MAX_DEPTH = MAX_NESTING + 10  # Arguments, and the fields around them.
MAX_VALUES = 100_000
WIDTH = 96
JSON_WORD = re.compile(r"true|false|null|-?(0|[1-9][0-9]*)(\.[0-9]+)?(e[-+]?[0-9]+)?", re.I)


class Unreadable(ValueError):
    pass


class Unquoted(str):
    __slots__ = ()


def typed(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: typed(each) for key, each in value.items()}
    if isinstance(value, list):
        return [typed(each) for each in value]
    if isinstance(value, Unquoted):
        return json.loads(value.lower()) if JSON_WORD.fullmatch(value) else str(value)
    return value


def read(content: bytes) -> Any:
    """It reads events, so that it can give up at a limit before anything large is built."""
    events = _events(content)
    try:
        documents = [_value(event, events, 0) for event in events]
    except yaml.MarkedYAMLError as error:
        problem = " ".join(filter(None, [error.problem, error.context]))
        raise _at(error.problem_mark, f"{problem}. Check the indentation and quotes.") from error
    except yaml.reader.ReaderError as error:
        line = content.count(b"\n", 0, error.position) + 1
        raise Unreadable(f"line {line}: {error.reason}. Save it as plain UTF-8.") from error
    if len(documents := [each for each in documents if each != ""]) != 1:
        raise Unreadable("A file holds one case, and no more." if documents else "It is empty.")
    return documents[0]


def _events(content: bytes) -> Iterator[yaml.Event]:
    for count, event in enumerate(yaml.parse(content, yaml.CBaseLoader)):
        if count > MAX_VALUES:
            raise _at(event.start_mark, f"A case may have at most {MAX_VALUES:,} values.")
        if getattr(event, "anchor", None) or getattr(event, "tag", None):
            problem = "Aliases and tags are not allowed. Quote text that starts with *, & or !."
            raise _at(event.start_mark, problem)
        if isinstance(event, yaml.NodeEvent | yaml.CollectionEndEvent):
            yield event


def _value(event: yaml.Event, events: Iterator[yaml.Event], depth: int) -> Any:
    if isinstance(event, yaml.ScalarEvent):
        return event.value if event.style else Unquoted(event.value)
    if depth > MAX_DEPTH:
        raise _at(event.start_mark, f"It is nested more than {MAX_DEPTH} deep.")
    items: list[Any] = []
    fields: dict[str, Any] = {}
    while not isinstance(inner := next(events), yaml.CollectionEndEvent):
        if isinstance(event, yaml.SequenceStartEvent):
            items.append(_value(inner, events, depth + 1))
        elif not isinstance(inner, yaml.ScalarEvent):
            raise _at(inner.start_mark, "A field's name must be text.")
        elif inner.value in fields:
            raise _at(inner.start_mark, f"{inner.value[:80]} is given twice.")
        else:
            fields[inner.value] = _value(next(events), events, depth + 1)
    return items if isinstance(event, yaml.SequenceStartEvent) else fields


def _at(mark: Any, problem: str) -> Unreadable:
    return Unreadable(f"line {mark.line + 1}: {problem}")


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, indentless=False)

    def text(self, text: str) -> yaml.ScalarNode:
        """PyYAML falls back on quotes where a block could not hold the text exactly."""
        style = None
        if re.search("[\x85\u2028\u2029]", text):  # It would write these as line breaks.
            style = '"'
        elif JSON_WORD.fullmatch(text):
            style = "'"
        elif "\n" in text:
            style = "|"
        elif len(text) > WIDTH:
            style = ">"
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _Dumper.text)


def write(value: object) -> str:
    return yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=WIDTH)
