"""The context at each step, by where it came from."""

from collections import Counter
from dataclasses import dataclass

from django.utils.safestring import SafeString

from chat.inspector import charts
from chat.inspector.findings.evidence import Evidence
from chat.inspector.shapes import HISTORY, SCHEMAS, SYSTEM

FIXED = {SYSTEM: "c3", SCHEMAS: "grey", HISTORY: "c1"}
TOOL_COLOURS = ("c2", "c4", "c5", "c6", "c7")
OTHERS, OTHERS_COLOUR = "Other results", "c0"


@dataclass(frozen=True)
class Share:
    name: str
    colour: str
    last: float
    total: float
    fraction: float

    @property
    def meter(self) -> SafeString:
        return charts.meter(self.fraction, self.colour)


class Growth:
    def __init__(self, evidence: Evidence) -> None:
        self._steps = [step for step in evidence.turn.steps if step.usage.input_tokens]
        tokens: dict[str, list[float]] = {}
        for index, step in enumerate(self._steps):
            shape = evidence.shapes[step.id]
            rate = shape.tokens_per_byte(step.usage.input_tokens)
            for source, size in shape.sizes.items():
                tokens.setdefault(source, [0] * len(self._steps))[index] = size * rate

        self.series = [charts.Series(n, tokens.pop(n), c) for n, c in FIXED.items() if n in tokens]
        totals = Counter({source: round(sum(values)) for source, values in tokens.items()})
        self.tool_colours = {}
        for (source, _), colour in zip(totals.most_common(), TOOL_COLOURS, strict=False):
            self.tool_colours[source.removesuffix(" results")] = colour
            self.series.append(charts.Series(source, tokens.pop(source), colour))
        if tokens:
            rest = [sum(column) for column in zip(*tokens.values(), strict=True)]
            self.series.append(charts.Series(OTHERS, rest, OTHERS_COLOUR))

    def chart(self) -> SafeString:
        labels = [str(step.number) for step in self._steps]
        links = [f"#step-{step.id}" for step in self._steps]
        return charts.stacked_bars("Input tokens at each step", labels, self.series, links)

    def shares(self) -> list[Share]:
        whole = sum(step.usage.input_tokens for step in self._steps)
        totals = [sum(value or 0 for value in each.values) for each in self.series]
        return [
            Share(each.name, each.colour, each.values[-1] or 0, total, total / whole)
            for each, total in zip(self.series, totals, strict=True)
        ]
