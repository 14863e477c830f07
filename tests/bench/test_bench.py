import re

import comrak
import pytest

from tests.bench import report
from tests.bench.paced_model import END_MARKER, MARKER, Script, answer


@pytest.mark.parametrize(
    ("shape", "tag"), [("code", "pre"), ("table", "table"), ("paragraph", "p"), ("list", "ul")]
)
def test_a_shaped_answer_is_one_block_with_every_marker(shape, tag):
    script = Script.parse(str(Script(tokens=800, shape=shape)))
    chunks = list(answer(script))
    extensions = comrak.ExtensionOptions()
    extensions.table = True

    html = comrak.render_markdown("".join(chunks), extension_options=extensions)

    block = re.match(rf"<{tag}\b.*?</{tag}>", html, re.S)[0]
    assert len(chunks) == 800
    assert len(MARKER.findall(block)) == script.markers == 80
    assert html.removeprefix(block).strip() == f"<p>{END_MARKER}</p>"


def test_the_table_gives_ratios_of_medians_and_the_worst_failures():
    ours = report.medians([{"ms": ms, "unfinished": ms // 90} for ms in (10, 90, 20)])
    theirs = {"ms": 80, "unfinished": 0}

    table = report.ratio_table({"stream:5": {"ours": ours, "theirs": theirs}})

    head, _, *rows = (re.split(r"\s*\|\s*", line)[1:-1] for line in table.splitlines())
    assert head == ["measure", "figure", "ours", "theirs", "ours / theirs"]
    assert rows == [
        ["stream:5", "ms", "20", "80", "0.25"],
        ["stream:5", "unfinished", "1", "0", "-"],
    ]
