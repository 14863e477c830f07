"""Render a growing Markdown text at a cost that does not grow with it.

Only a short tail is rendered again for each frame. What precedes it is sealed, in the middle of a
code block, table, list or paragraph if need be; the next chunk then `joins` that block in the
page. A cut may misread unusual Markdown for a while: the whole is rendered again when it ends.
"""

import re
from itertools import pairwise
from typing import NamedTuple

from chat.markdown import to_html

TAIL = 300
FENCE = re.compile(r"\s*(`{3,}(?=[^`]*$)|~{3,})(.*)")
TABLE_RULE = re.compile(r"(?=.*-)(?=.*\|)[ |:-]+$")
LIST_ITEM = re.compile(r"([-*+]|\d{1,9}[.)]) ")


class Chunk(NamedTuple):
    html: str
    joins: bool
    sealed: bool


class Cut(NamedTuple):
    position: int
    reopener: str  # The fence or table header that makes what follows the same kind of block.
    joins: bool


class MarkdownStream:
    def __init__(self) -> None:
        self._reopener = self._tail = ""
        self._joins = False

    def feed(self, text: str) -> list[Chunk]:
        self._tail += text
        source, chunks = self._reopener + self._tail, []
        if len(self._tail) > TAIL and (cut := _last_cut(source, len(self._reopener))):
            chunks.append(Chunk(to_html(source[: cut.position]), self._joins, sealed=True))
            self._reopener, self._tail = cut.reopener, source[cut.position :]
            self._joins = cut.joins
        return [*chunks, Chunk(to_html(self._reopener + self._tail), self._joins, sealed=False)]


def _last_cut(source: str, start: int) -> Cut | None:
    fence = header = previous = ""
    position, best = 0, None
    lines = source.split("\n")
    for line, following in pairwise(lines):
        position += len(line) + 1
        mark, opens = FENCE.match(line), False
        if fence:
            closes = mark and not mark[2].strip() and mark[1].startswith(fence.strip())
            fence = "" if closes else fence
        elif mark:
            fence, header, opens = line[: mark.end(1)].removeprefix("    "), "", True
        elif not line.strip():
            header = ""
        elif not header and "|" in previous and TABLE_RULE.match(line):
            header, opens = f"{previous}\n{line}\n"[: TAIL * 4], True
        previous = line

        if opens or position <= start:
            continue
        if fence or header:
            best = Cut(position, header or fence + "\n", joins=True)
        elif not line.strip() and following[:1].strip():
            best = Cut(position, "", joins=False)
        elif LIST_ITEM.match(following):
            best = Cut(position, "", joins=True)

    done = best.position if best else start
    if len(source) - done <= (TAIL * 4 if header else TAIL * 2):
        return best
    return Cut(_word_end(source, done), fence and fence[:TAIL] + "\n", joins=True)


def _word_end(source: str, start: int) -> int:
    """The last space, if possible outside emphasis and inline code."""
    window = max(start, len(source) - TAIL)
    spaces = [space.end() for space in re.compile(r"\s").finditer(source, window)]
    for position in reversed(spaces):
        if not any(source.count(mark, start, position) % 2 for mark in ("**", "`")):
            return position
    return spaces[-1] if spaces else len(source)
