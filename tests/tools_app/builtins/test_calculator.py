import contextlib
import math
import operator
import re
from fractions import Fraction
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.tools_app.calls import call
from tools_app import ToolError
from tools_app.builtins import calculate, celsius_to_fahrenheit
from tools_app.builtins.arithmetic import FUNCTIONS

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=200)
MANUAL = (Path(__file__).parents[3] / "docs/tools.md").read_text(encoding="utf-8")
RESULTS = {
    "1234 * 5678 = ?": "7006652",
    "2**1000": str(2**1000),
    "10^3999 + 1": str(10**3999 + 1),
    "12345678901234567890.1 + 0.01": "12345678901234567890.11",
    "10^30 / 3": "333333333333333333333333333333.333333 (rounded)",
    "-2^2 + 2^3^2 + 2**-1": "508.5",
    "12 ÷ 4 − 1": "2",
    "3 x 4x5": "60",
    "2(3 + 4)(2)": "28",
    "3² + 10⁻¹ + √16": "13.1",
    "$1,250.50 * 2": "2501",
    "007 + 1_000 + 0xff + .5e1": "1267",
    "10 % -3": "-2",
    "10% - 3": "-2.9",
    "10% + 5%": "0.15",
    "1000 * (1 + 5%)^2": "1102.5",
    "-7 // 2 + 7 mod 4": "-1",
    "Math.sqrt(2)": "1.4142135623731 (rounded)",
    "sqrt(10^200 + 2*10^100 + 1)": str(10**100 + 1),
    "2π": "6.28318530717959 (rounded)",
    "sin(pi) + cos(pi)": "-1",
    "floor(log(1000, 10))": "3",
    "(-8)^(1/3)": "-2",
    "(-1)^(10^3000 + 1) + 0^0 + 0^5": "0",
    "(1 + 1/10^20)^(10^20)": "2.71828182845905 (rounded)",
    "1000 * (1 + 0.05/365)^(365*30)": "4481.22868852452 (rounded)",
    "exp(1000)": "1.97007111401705e+434 (rounded)",
    "round(2.675, 2) + round(-0.5)": "1.68",
    "max(100,200) + sum([1,2,3])": "206",
    "comb(52, 5) + perm(5, 2) + comb(2, 5)": "2598980",
    "gcd(12, 18) * lcm(4, 6) * mean(1, 2)": "108",
    "6.626e-34 * 2": "1.3252e-33",
    "+".join(["1"] * 1000): "1000",
} | dict(re.findall(r"^\| `([^`]+)` \| `([^`]+)` \|$", MANUAL, re.MULTILINE))
REFUSALS = {
    "4,000 digits": [
        *("9**9**9", "10^4000", "0.5^(10^9)", "1e999999999", "1e-999999999", "(10^9)!", "1500!"),
        *("exp(10^100)", "round(1, 10^9)", "comb(10^9, 10^8)", "perm(10^3000, 1000)"),
        *("10^3000 * 10^3000", "2^(10^3000)", "sinh(10^6)", "lcm(10^3000, 10^3000 + 1)"),
    ],
    "nested": ["(" * 500 + "1" + ")" * 500, "-" * 1000 + "1", "1^" * 900 + "1"],
    "longer than": ["1" * 2001],
    "division by zero": ["1/0", "1 % 0", "0^-1", "0^-0.5", "tan(pi/2)"],
    "domain": ["sqrt(-1)", "ln(0)", "2.5!", "(-4)^0.5", "asin(2)"],
    "Expected": ["", "1 +", "(1", "1 000", "1,5", "2x + 3", "5!!", "1 << 99", "'a' * 9"],
    "Unknown name": ["open(1)", "5 km"],
    "argument": ["sqrt(1, 2)"],
    "percentage": ["200 + 10%"],
    "thousands": ["max(1,200, 3)", "log(1,000)", "log(1,234)", "round(1,234)"],
}


@pytest.mark.parametrize("expression", RESULTS, ids=lambda text: text[:30])
def test_results(expression):
    assert calculate(expression) == RESULTS[expression]


@pytest.mark.parametrize(
    ("expression", "reason"),
    [(expression, reason) for reason, every in REFUSALS.items() for expression in every],
    ids=lambda text: text[:30],
)
def test_refusals(expression, reason):
    with pytest.raises(ToolError, match=reason):
        calculate(expression)


OPERATORS = {"+": operator.add, "-": operator.sub, "×": operator.mul}
DIVISIONS = {"/": operator.truediv, "//": operator.floordiv, "%": operator.mod}


@st.composite
def combined(draw, parts):
    (left, a), (right, b) = draw(parts), draw(parts)
    sign, operation = draw(st.sampled_from([*(OPERATORS | (DIVISIONS if b else {})).items()]))
    exponent = draw(st.integers(1, 2))
    return f"({left} {sign} {right})^{exponent}", Fraction(operation(a, b)) ** exponent


numbers = st.decimals(-(10**20), 10**20, places=4).map(lambda d: (f"({d})", Fraction(d)))


@seeded
@given(st.recursive(numbers, combined, max_leaves=5))
def test_it_agrees_with_fractions(case):
    expression, expected = case
    shown, _, rounded = calculate(expression).partition(" ")
    assert abs(Fraction(shown) - expected) <= (abs(expected) / 10**14 if rounded else 0)
    assert bool(rounded) == bool(10**4000 % expected.denominator)


@seeded
@given(st.sampled_from(["sin", "cos", "tan", "exp", "log", "sqrt", "cbrt"]), st.floats(0.01, 500))
def test_it_agrees_with_math(name, x):
    shown = calculate(f"{name}({Fraction(x)})").split()[0]
    assert float(shown) == pytest.approx(getattr(math, name)(x), rel=1e-13)


extremes = st.sampled_from(["0", "1", "-1", "0.5", "1400", "1e3999", "-1e3999", "1e-3999", "pi"])
wild = st.recursive(
    extremes,
    lambda part: (
        st.builds("({}){}({})".format, part, st.sampled_from([*OPERATORS, *DIVISIONS, "^"]), part)
        | st.builds("{}({})".format, st.sampled_from([*FUNCTIONS]), part)
        | st.builds("{}({}, {})".format, st.sampled_from([*FUNCTIONS]), part, part)
    ),
    max_leaves=5,
)


@seeded
@given(wild | st.text("0123456789.,e+-*/^%!()x °√²"))
def test_anything_gives_a_bounded_number_or_a_tool_error(expression):
    with contextlib.suppress(ToolError):
        assert re.fullmatch(r"-?[\d.]{1,4030}(e[+-]\d+)?( \(rounded\))?", calculate(expression))


@pytest.mark.parametrize(("celsius", "text"), [(15, "59"), ("36.6", "97.88"), (-40, "-40")])
async def test_celsius_to_fahrenheit(celsius, text):
    assert (await call(celsius_to_fahrenheit, celsius=celsius)).text == text
