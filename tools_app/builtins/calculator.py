"""Arithmetic as models write it. Python's own parser would misread 2^3, 5!, 15% and 1,000."""

import decimal
import operator
import re
from fractions import Fraction
from typing import Annotated

from tools_app import ToolError, tool
from tools_app.builtins import arithmetic
from tools_app.builtins.arithmetic import CONSTANTS, FUNCTIONS, Operation, apply

MAX_LENGTH = 2_000
MAX_DEPTH = 50

_SPELLINGS = str.maketrans(
    dict.fromkeys("×·⋅∗", "*")
    | dict.fromkeys("−–", "-")
    | dict.fromkeys("$€£", "")
    | {"÷": "/", "π": "(pi)", "[": "(", "]": ")"}
)
_SUPERSCRIPTS = str.maketrans("⁻⁰¹²³⁴⁵⁶⁷⁸⁹", "-0123456789")
_NUMBER = r"(?:\d+(?:_\d+)*\.?\d*|\.\d+)(?:e[+-]?\d+)?"
_GROUPED = r"[1-9]\d{0,2}(?:,\d{3})+(?!\d)(?:\.\d+)?"
# "10 % 3" and "10 % -3" are remainders; "10% - 3" and "10% of 3" are percentages.
_MODULO = r"%(?=\s*(?!of|x)[\w(.])|(?<=\s)%(?=\s*-\S)|mod\b"
_PREFIXES: dict[str, Operation] = {"-": operator.neg, "+": operator.pos, "√": FUNCTIONS["sqrt"]}
_PRODUCTS = {
    r"//": operator.floordiv,
    r"/": operator.truediv,
    _MODULO: operator.mod,
    r"\*|of\b|x(?=\s*[\d(.])|(?=[(√]|[a-wyz])": operator.mul,
}


@tool(side_effects=False)
def calculate(expression: Annotated[str, "Such as (2 + 3) * sqrt(16)"]) -> str:
    """Evaluate an arithmetic expression."""
    if len(expression) > MAX_LENGTH:
        raise ToolError(f"The expression is longer than {MAX_LENGTH:,} characters. Split it.")
    try:
        return arithmetic.show(_Reader(expression).read())
    except ZeroDivisionError:
        raise ToolError("Undefined: division by zero.") from None
    except (OverflowError, decimal.Overflow, decimal.Underflow):
        raise ToolError(arithmetic.TOO_BIG) from None
    except (ValueError, decimal.InvalidOperation):
        raise ToolError("Undefined: a value is outside the domain of its function.") from None


@tool(side_effects=False)
def celsius_to_fahrenheit(celsius: float) -> str:
    """Convert a temperature from Celsius to Fahrenheit."""
    return arithmetic.show(Fraction(str(celsius)) * 9 / 5 + 32)


class _Reader:
    """Evaluates by recursive descent, with Python's precedence."""

    def __init__(self, expression: str) -> None:
        text = re.sub(r"\b(sum|min|max|mean)\(\[([^][]*)\]\)", r"\1(\2)", expression.lower())
        text = " ".join(text.translate(_SPELLINGS).split()).rstrip("=? ")
        self.text = re.sub("[⁻⁰¹²³⁴-⁹]+", lambda m: "^" + m[0].translate(_SUPERSCRIPTS), text)
        self.at = 0
        self.depth = 0
        self.calls: list[str] = []

    def read(self) -> Fraction:
        value = self.sum()
        self.expect("$", "an operator")
        return value

    def sum(self) -> Fraction:
        start = self.at
        value = self.product()
        while sign := self.take("[+-]"):
            # 200 + 10% is 220 to a shopper and 200.1 to a mathematician. They agree on 1 + 10%.
            percentage = self.peek(rf"{_NUMBER} ?%(?= ?[),+-]|$)")
            if percentage and value != 1 and "%" not in self.text[start : self.at]:
                raise ToolError("Say what the percentage is of, as in 200 + 10% * 200.")
            value = apply(operator.add if sign[0] == "+" else operator.sub, value, self.product())
        return value

    def product(self) -> Fraction:
        value = self.signed()
        while operation := next((op for sign, op in _PRODUCTS.items() if self.take(sign)), None):
            value = apply(operation, value, self.signed())
        return value

    def signed(self) -> Fraction:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise ToolError(f"The expression is nested more than {MAX_DEPTH} deep. Split it.")
        if prefix := self.take("[-+√]"):
            value = apply(_PREFIXES[prefix[0]], self.signed())
        else:
            value = self.suffixed()
            if self.take(r"\*\*|\^"):
                value = apply(arithmetic.power, value, self.signed())
        self.depth -= 1
        return value

    def suffixed(self) -> Fraction:
        value = self.atom()
        if self.take("!"):
            return apply(arithmetic.factorial, value)
        if self.take("°"):
            return apply(arithmetic.radians, value)
        if not self.peek(_MODULO) and self.take("%"):
            return apply(operator.truediv, value, Fraction(100))
        return value

    def atom(self) -> Fraction:
        if self.take(r"\("):
            value = self.sum()
            self.expect(r"\)", "a closing bracket")
            return value
        if name := self.take(r"(?:math\.|np\.)?([a-z][a-z0-9_]*)"):
            return CONSTANTS[name[1]] if name[1] in CONSTANTS else self.call(name[1])
        return apply(operator.pos, self.number())

    def number(self) -> Fraction:
        if based := self.take("0x[0-9a-f]+|0b[01]+|0o[0-7]+"):
            return Fraction(int(based[0], 0))
        if grouped := self.peek(_GROUPED):
            if not self.calls:
                self.at = grouped.end()
                return Fraction(grouped[0].replace(",", ""))
            # max(100,200) has two arguments, but max(1,200, 3) and log(1,000) are unclear.
            if ", " in self.text or ",0" in grouped[0] or self.calls[-1] in ("log", "round"):
                raise ToolError("In a function, write numbers without thousands separators.")
        value = decimal.Decimal(self.expect(_NUMBER, "a number")[0])
        if abs(value.adjusted()) > arithmetic.MAX_DIGITS:
            raise ToolError(arithmetic.TOO_BIG)
        return Fraction(value)

    def call(self, name: str) -> Fraction:
        if name not in FUNCTIONS:
            known = ", ".join([*CONSTANTS, *FUNCTIONS])
            raise ToolError(f"Unknown name {name[:40]!r}. Use numbers, operators and: {known}.")
        self.expect(r"\(", f"a bracket after {name}")
        self.calls.append(name)
        values = [self.sum()]
        while self.take(","):
            values.append(self.sum())
        self.calls.pop()
        self.expect(r"\)", "a closing bracket")
        try:
            return apply(FUNCTIONS[name], *values)
        except TypeError:
            raise ToolError(f"{name} does not take {len(values)} argument(s).") from None

    def peek(self, pattern: str) -> re.Match[str] | None:
        self.at += self.text.startswith(" ", self.at)
        return re.compile(pattern).match(self.text, self.at)

    def take(self, pattern: str) -> re.Match[str] | None:
        if match := self.peek(pattern):
            self.at = match.end()
        return match

    def expect(self, pattern: str, wanted: str) -> re.Match[str]:
        if match := self.take(pattern):
            return match
        rest = self.text[self.at :][:20]
        raise ToolError(f"Expected {wanted} at {repr(rest) if rest else 'the end'}.")
