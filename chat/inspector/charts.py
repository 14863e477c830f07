"""Charts drawn on the server. static/inspector.css gives them their colours.

Positions are percentages and there is no viewBox, so a chart fills any width and its text keeps
its size.
"""

import html
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString, mark_safe

from chat.templatetags.display import compact

COLOURS = 8
MOST_LABELS = 10
Show = Callable[[float], str]


@dataclass(frozen=True)
class Series:
    name: str
    values: Sequence[float | None]  # One for each label. None is a gap.
    colour: str = ""  # c0 to c7, good, warn, bad or grey. By default, the next in order.
    link: str = ""  # Of its entry in the legend.


def stacked_bars(
    title: str,
    labels: Sequence[str],
    series: Sequence[Series],
    links: Sequence[str] = (),
    show: Show = compact,
) -> SafeString:
    """A bar for each label, first series at the bottom. `links` has an address for each bar."""
    series = _coloured(series)
    columns = [[each.values[i] or 0 for each in series] for i in range(len(labels))]
    ticks = _ticks(max(map(sum, columns), default=0))
    width = 100 / max(len(labels), 1)
    bar = min(width * 0.76, 9)
    marks = []
    for index, column in enumerate(columns):
        x, top = (index + 0.5) * width - bar / 2, 100.0
        for each, value in zip(series, column, strict=True):
            if value:
                height = value / ticks[-1] * 100
                top -= height
                # There can be thousands, and numbers need no escaping.
                box = f'x="{x:.2f}%" y="{top:.2f}%" width="{bar:.2f}%" height="{height:.2f}%"'
                marks.append(f'<rect class="{html.escape(each.colour)}" {box}/>')
    return _figure(title, labels, series, links, show, ticks, mark_safe("".join(marks)))


def lines(
    title: str,
    labels: Sequence[str],
    series: Sequence[Series],
    links: Sequence[str] = (),
    show: Show = compact,
) -> SafeString:
    series = _coloured(series)
    ticks = _ticks(max((value or 0 for each in series for value in each.values), default=0))
    paths = [(each.colour, *_path(each.values, ticks[-1] or 1)) for each in series]
    drawn = format_html(
        '<svg viewBox="0 0 100 100" preserveAspectRatio="none">{}</svg>',
        format_html_join("", '<path class="{0}" d="{1}"/><path class="{0} dots" d="{2}"/>', paths),
    )
    return _figure(title, labels, series, links, show, ticks, drawn)


def _path(values: Sequence[float | None], top: float) -> tuple[str, str]:
    """The line, and a dot on each value, without which one between two gaps would not show."""
    line, dots, pen = "", "", "M"
    for index, value in enumerate(values):
        if value is not None:
            point = f"{(index + 0.5) * 100 / len(values):.2f} {100 - value / top * 100:.2f}"
            line, dots = f"{line}{pen}{point}", f"{dots}M{point}h.001"
        pen = "M" if value is None else "L"
    return line, dots


def _coloured(series: Sequence[Series]) -> list[Series]:
    order = itertools.cycle(range(COLOURS))
    return [each if each.colour else replace(each, colour=f"c{next(order)}") for each in series]


def _ticks(highest: float) -> list[float]:
    """Round values from 0 to just above the highest."""
    if highest <= 0:
        return [0]
    unit = 10 ** math.floor(math.log10(highest / 4))
    step = next(unit * n for n in (1, 2, 5, 10) if unit * n * 4 >= highest)
    if isinstance(highest, int):  # There is no half a turn.
        step = max(step, 1)
    return [step * n for n in range(math.ceil(highest / step) + 1)]


def _figure(
    title: str,
    labels: Sequence[str],
    series: Sequence[Series],
    links: Sequence[str],
    show: Show,
    ticks: Sequence[float],
    marks: SafeString,
) -> SafeString:
    grid = format_html_join(
        "",
        '<line x2="100%" y1="{0}%" y2="{0}%"/><text class="y" x="-6" y="{0}%">{1}</text>',
        (
            (f"{100 - tick / (ticks[-1] or 1) * 100:.2f}", show(tick) if tick else 0)
            for tick in ticks
        ),
    )
    if not any(value is not None for each in series for value in each.values):
        marks = mark_safe('<text x="50%" y="50%">None</text>')
    return format_html(
        '<figure class="chart"><figcaption><strong>{0}</strong>{1}</figcaption>'
        '<div><svg role="group" aria-label="{0}">{2}{3}{4}{5}</svg></div></figure>',
        title,
        _legend(series) if series else "",
        grid,
        marks,
        _axis(labels),
        mark_safe("".join(_targets(labels, series, links, show))),
    )


def _legend(series: Sequence[Series]) -> SafeString:
    items = (
        (s.colour, format_html('<a href="{}">{}</a>', s.link, s.name) if s.link else s.name)
        for s in series
    )
    entries = format_html_join("", '<li><i class="swatch {}"></i>{}</li>', items)
    return format_html('<ul class="legend">{}</ul>', entries)


def _axis(labels: Sequence[str]) -> SafeString:
    """A narrow chart hides the labels marked as minor."""
    shown = range(0, len(labels), math.ceil(len(labels) / MOST_LABELS) or 1)
    crowded = sum(len(labels[index]) + 2 for index in shown) > 40
    return format_html_join(
        "",
        '<text class="x{}" x="{}%" y="100%" dy="16">{}</text>',
        (
            (" minor" * (crowded and n % 2), f"{(i + 0.5) * 100 / len(labels):.2f}", labels[i])
            for n, i in enumerate(shown)
        ),
    )


def _targets(
    labels: Sequence[str], series: Sequence[Series], links: Sequence[str], show: Show
) -> Iterator[SafeString]:
    """A full-height strip over each column, which holds its figures and its link."""
    for index, label in enumerate(labels):
        figures = [f"{s.name}: {show(value)}" for s in series if (value := s.values[index])]
        strip = format_html(
            '<rect class="target" x="{}%" width="{}%" height="100%"><title>{}</title></rect>',
            f"{index * 100 / len(labels):.2f}",
            f"{100 / len(labels):.2f}",
            "\n".join([label, *figures]),
        )
        link = links[index] if links else ""
        yield format_html('<a href="{}">{}</a>', link, strip) if link else strip


def meter(share: float, colour: str = "c0") -> SafeString:
    """A small bar for a table's cell, filled to a share between 0 and 1."""
    return format_html(
        '<svg class="meter" role="presentation"><rect class="{}" width="{}%" height="100%"/></svg>',
        colour,
        f"{share * 100:.1f}",
    )
