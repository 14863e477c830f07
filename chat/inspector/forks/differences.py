"""Two texts with what differs marked, in bounded time and space however long they are."""

import re
import time
from bisect import bisect_left
from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import Literal, NamedTuple

# The matcher can take cubic time, so it gets words, or else lines, only if they are few.
UNITS = (re.compile(r"\w+\s*|\W\s*"), re.compile(r"[^\n]+\n?|\n"))
MOST_UNITS = 1_000
LONGEST_MATCHED = 100_000
MATCHING_SECONDS = 1
CHARACTERS_PER_PAGE = 1_000_000
SHORTEST = 80
LONGEST_WORD = 40
ALIKE = 0.4  # Below this share in common, marking single words is only noise.


class Span(NamedTuple):
    kind: Literal["same", "changed", "gap"]
    text: str


Stretch = tuple[bool, str, str]  # Whether it differs, and its text on each side.


class Differ:
    """For one page. Once it has used up its time it marks in blocks, and its room, briefly."""

    def __init__(self) -> None:
        self._deadline, self._room = time.monotonic() + MATCHING_SECONDS, CHARACTERS_PER_PAGE

    def mark(self, left: str, right: str, longest: int) -> tuple[list[Span], list[Span]]:
        """A stretch of more than `longest` characters loses its middle."""
        stretches = [(False, left, right)] if left == right else list(self._stretches(left, right))
        return (
            self._spans([(changed, text) for changed, text, _ in stretches], longest),
            self._spans([(changed, text) for changed, _, text in stretches], longest),
        )

    def plain(self, text: str, longest: int) -> list[Span]:
        return self._spans([(False, text)], longest)

    def _stretches(self, left: str, right: str) -> Iterator[Stretch]:
        start = _shared_start(left, right)
        end = _shared_start(left[start:][::-1], right[start:][::-1])
        yield False, left[:start], right[:start]
        yield from self._matched(left[start : len(left) - end], right[start : len(right) - end])
        yield False, left[len(left) - end :], right[len(right) - end :]

    def _matched(self, left: str, right: str) -> list[Stretch]:
        affordable = len(left) + len(right) <= LONGEST_MATCHED and time.monotonic() < self._deadline
        for unit in UNITS if affordable else ():
            a, b = unit.findall(left), unit.findall(right)
            if max(len(a), len(b)) > MOST_UNITS:
                continue
            matcher = SequenceMatcher(None, a, b)
            if matcher.ratio() >= ALIKE:
                codes = matcher.get_opcodes()
                return [(c != "equal", "".join(a[i:j]), "".join(b[k:m])) for c, i, j, k, m in codes]
        return [(True, left, right)]

    def _spans(self, stretches: list[tuple[bool, str]], longest: int) -> list[Span]:
        longest = longest if self._room > 0 else SHORTEST
        spans: list[Span] = []
        shown = 0
        for index, (changed, text) in enumerate(stretches):
            if shown > 4 * longest:
                spans.append(_gap(sum(len(rest) for _, rest in stretches[index:])))
                break
            kind: Literal["same", "changed"] = "changed" if changed else "same"
            if len(text) > longest:
                half = longest // 2
                gap = _gap(len(text) - 2 * half)
                spans += [Span(kind, text[:half]), gap, Span(kind, text[-half:])]
            elif text:
                spans.append(Span(kind, text))
            shown += min(len(text), longest)
        self._room -= shown
        return spans


def _gap(count: int) -> Span:
    return Span("gap", f" [… {count:,} characters …] ")


def _shared_start(a: str, b: str) -> int:
    """Its length, in whole words. Bisecting compares in C, where a loop would take seconds."""
    length = bisect_left(range(min(len(a), len(b))), True, key=lambda n: a[: n + 1] != b[: n + 1])
    in_word = a[length : length + 1].isalnum() or b[length : length + 1].isalnum()
    floor = max(0, length - LONGEST_WORD)
    while in_word and length > floor and a[length - 1].isalnum():
        length -= 1
    return length
