"""Run a stored turn again, and say in plain text what changed."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import zip_longest

from chat.agent.experiment import Experiment
from chat.inspector.forks import sent
from chat.inspector.forks.comparison import Comparison, Line
from chat.inspector.forks.differences import Differ, Span
from chat.inspector.forks.figures import Figures
from chat.models import Turn, experiments

CONTEXT = 160


def experiment(row: Turn, model: str, *, offline: bool) -> Experiment:
    """A fork is replayed with its own changes. All else follows today's settings."""
    setup = experiments.load(row) or Experiment("")
    return replace(
        experiments.record(row, None if offline else 0),
        system_prompt=setup.system_prompt,
        model=model or setup.model,
        parameters=setup.parameters,
        tools=setup.tools,
        descriptions=setup.descriptions,
        tools_of=row.owner_id or setup.tools_of,
    )


def changes(comparison: Comparison) -> Iterator[str]:
    if not comparison.first_pair and not comparison.answer.differs:
        yield "Nothing changed in the requests, calls or answer."
    for pair in comparison.pairs:
        for line in pair.lines:
            yield from _line(f"Step {pair.number}: {line.label}", line)
    yield from _line("Answer", comparison.answer)
    for figure in Figures(*comparison.sides).all:
        yield f"{figure.label}: {figure.left} -> {figure.right}, {figure.change}"


def first_different_request(comparison: Comparison) -> Iterator[str]:
    """Nothing, if every request is the same byte for byte."""
    before, now = comparison.sides
    for number, (a, b) in enumerate(zip_longest(before.requests, now.requests), 1):
        if not a or not b:
            yield f"The turn had {len(before.steps)} steps, and now has {len(now.steps)}."
            return
        if a.body != b.body:
            where, was, is_now = sent.first_change(a, b)
            yield f"The request of step {number} differs, first in {where}:"
            for sign, spans in zip("-+", Differ().mark(was, is_now, CONTEXT), strict=True):
                yield _signed(sign, spans)
            return


def _line(title: str, line: Line) -> Iterator[str]:
    if line.differs:
        yield title
        for sign, cell in zip("-+", line.cells, strict=True):
            yield _signed(sign, cell.spans, cell.status)


def _signed(sign: str, spans: list[Span], status: str = "") -> str:
    text = (status and f"[{status}] ") + "".join(span.text for span in spans)
    return "\n".join(f"  {sign} {line}" for line in (text or "(none)").split("\n"))
