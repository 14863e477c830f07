"""From raw runs to medians and ratios."""

import statistics
from typing import Any

Row = dict[str, Any]


def is_number(value: Any) -> bool:
    return isinstance(value, int | float)


def medians(rows: list[Row]) -> Row:
    """Failures are not averaged away: the worst count and every error are kept."""
    result = dict(rows[-1])
    for key in result:
        if all(is_number(row[key]) for row in rows):
            combine = max if key == "unfinished" else statistics.median
            result[key] = round(combine(row[key] for row in rows), 2)
        elif key == "errors":
            result[key] = sorted({error for row in rows for error in row[key]})
    return result


def ratio(first: Any, other: Any) -> str:
    return f"{first / other:.2f}" if is_number(first) and is_number(other) and other else "-"


def ratio_table(results: dict[str, dict[str, Row]]) -> str:
    """A Markdown table from rows by measure and product, with the first product over each other."""
    first, *others = products = list(next(iter(results.values())))
    head = ["measure", "figure", *products, *(f"{first} / {other}" for other in others)]
    lines = [head, ["---"] * len(head)]
    for measure, rows in results.items():
        for figure in dict.fromkeys(key for row in rows.values() for key in row):
            values = [row.get(figure) for row in rows.values()]
            if any(map(is_number, values)):
                shown = ["-" if value is None else f"{value:,}" for value in values]
                lines.append([measure, figure, *shown, *(ratio(values[0], v) for v in values[1:])])
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)
