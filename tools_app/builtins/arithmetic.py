"""Operations on fractions, each bounded in time and memory, and exact where it can be."""

import math
import operator
from collections.abc import Callable
from decimal import Context, Decimal, DivisionByZero, InvalidOperation, Overflow, Underflow
from fractions import Fraction

from tools_app import ToolError

MAX_DIGITS = 4_000
TOO_BIG = f"Too large or too small: numbers are limited to {MAX_DIGITS:,} digits."
_LIMIT = 10**MAX_DIGITS
_SHOWN_DIGITS = 15

Operation = Callable[..., Fraction | int | float]


class Rounded(Fraction):
    """A value that is only close to the true one."""


def _context(digits: int) -> Context:
    traps = [DivisionByZero, InvalidOperation, Overflow, Underflow]
    return Context(prec=digits, Emax=MAX_DIGITS, Emin=-MAX_DIGITS, traps=traps)


# Work with spare digits and drop them, so that log(1000, 10) is 3 and not just under.
_WORKING, _KEPT = _context(90), _context(50)
PI = Rounded("3.14159265358979323846264338327950288419716939937510582097494459")
CONSTANTS = {"pi": PI, "tau": Rounded(2 * PI), "e": Rounded(_WORKING.exp(1))}


def apply(operation: Operation, *values: Fraction) -> Fraction:
    """Every step goes through here, so no operation is ever given a number past the limit."""
    raw = operation(*values)
    result = Fraction(raw)
    if abs(result) >= _LIMIT:
        raise ToolError(TOO_BIG)
    if max(abs(result.numerator), result.denominator) >= _LIMIT:
        return _keep(_decimal(result))
    inexact = any(isinstance(value, Rounded | float) for value in (raw, *values))
    return Rounded(result) if inexact else result


def show(value: Fraction) -> str:
    """All the digits of an exact value that ends; otherwise at least 15, marked as rounded."""
    if isinstance(value, Rounded):
        digits = _SHOWN_DIGITS
    elif pow(10, value.denominator.bit_length(), value.denominator) == 0:
        digits = MAX_DIGITS
    else:
        digits = max(_SHOWN_DIGITS, _decimal(value).adjusted() + 7)
    shown = _decimal(value, _context(digits)).normalize(_context(digits))
    text = f"{shown:f}" if -20 < shown.adjusted() < digits else f"{shown:e}"
    return text if Fraction(shown) == value else f"{text} (rounded)"


def power(base: Fraction, exponent: Fraction) -> Fraction:
    bits = max(abs(base.numerator), base.denominator).bit_length() - 1
    if exponent.denominator == 1 and bits * abs(exponent) <= _LIMIT.bit_length():
        # Even for a base of 1, a long exponent takes time.
        short = exponent if bits or not exponent else (2 - exponent % 2) * _sign(exponent)
        return base ** int(short)
    if abs(exponent) > 10**30:
        raise ToolError(TOO_BIG)
    if base < 0:
        if exponent.denominator % 2 == 0:
            raise ValueError("no real root")
        return apply(operator.mul, power(-base, exponent), Fraction(-1) ** (exponent.numerator % 2))
    if not base and exponent < 0:
        raise ZeroDivisionError
    return _keep(_WORKING.power(_decimal(base), _decimal(exponent)))


def factorial(value: Fraction) -> int:
    return math.factorial(_whole(value, at_most=1_500))


def radians(value: Fraction) -> Fraction:
    return Rounded(value * PI / 180)


def _sign(value: Fraction) -> int:
    return (value > 0) - (value < 0)


def _decimal(value: Fraction, context: Context = _WORKING) -> Decimal:
    return context.divide(value.numerator, value.denominator)


def _keep(value: Decimal) -> Rounded:
    return Rounded(_KEPT.plus(value))


def _whole(value: Fraction, at_most: int = _LIMIT) -> int:
    if value.denominator != 1:
        raise ValueError("not a whole number")
    if abs(value) > at_most:
        raise ToolError(TOO_BIG)
    return value.numerator


def _sqrt(value: Fraction) -> Fraction:
    root = Fraction(math.isqrt(value.numerator), math.isqrt(value.denominator))
    return root if root * root == value else _keep(_WORKING.sqrt(_decimal(value)))


def _log(value: Fraction, base: Fraction = CONSTANTS["e"]) -> Fraction:
    if value <= 0 or base <= 0:
        raise ValueError("not positive")
    return _keep(_WORKING.divide(_WORKING.ln(_decimal(value)), _WORKING.ln(_decimal(base))))


def _round(value: Fraction, places: Fraction = Fraction(0)) -> Fraction:
    """Halves go away from zero, as at school and unlike Python."""
    scale = Fraction(10) ** _whole(places, at_most=MAX_DIGITS)
    return _sign(value) * math.floor(abs(value) * scale + Fraction(1, 2)) / scale


def _sin(angle: Fraction) -> Fraction | float:
    if abs(angle) > 10**30:
        raise ToolError("The angle is too large.")
    # Reduced before it becomes a float, so that sin(pi) is 0.
    half_turns = round(angle / PI)
    return math.sin(angle - half_turns * PI) * (-1 if half_turns % 2 else 1)


def _cos(angle: Fraction) -> Fraction | float:
    return _sin(angle + PI / 2)


def _perm(n: Fraction, k: Fraction) -> int:
    return math.perm(_whole(n), _few_factors(n, k))


def _comb(n: Fraction, k: Fraction) -> int:
    return math.comb(_whole(n), _few_factors(n, min(k, n - k) if k <= n else k))


def _few_factors(n: Fraction, k: Fraction) -> int:
    if k <= n and k * _whole(n).bit_length() > 2 * _LIMIT.bit_length():
        raise ToolError(TOO_BIG)
    return _whole(k)


def _lcm(*values: Fraction) -> Fraction:
    result = Fraction(1)
    for value in values:
        result = apply(lambda a, b: math.lcm(_whole(a), _whole(b)), result, value)
    return result


def _sum(*values: Fraction) -> Fraction:
    result = Fraction(0)
    for value in values:
        result = apply(operator.add, result, value)
    return result


_ON_FLOATS = ("asin", "acos", "atan", "atan2", "sinh", "cosh", "tanh", "hypot")
FUNCTIONS: dict[str, Operation] = {
    "abs": abs,
    "round": _round,
    "floor": math.floor,
    "ceil": math.ceil,
    "trunc": math.trunc,
    "min": lambda *values: min(values),
    "max": lambda *values: max(values),
    "sum": _sum,
    "mean": lambda *values: _sum(*values) / len(values),
    "pow": power,
    "sqrt": _sqrt,
    "cbrt": lambda value: power(value, Fraction(1, 3)),
    "exp": lambda value: _keep(_WORKING.exp(_decimal(value))),
    "ln": lambda value: _log(value),
    "log": _log,
    "log2": lambda value: _log(value, Fraction(2)),
    "log10": lambda value: _log(value, Fraction(10)),
    "sin": _sin,
    "cos": _cos,
    "tan": lambda angle: _sin(angle) / _cos(angle),
    **{name: getattr(math, name) for name in _ON_FLOATS},
    "radians": radians,
    "degrees": lambda value: Rounded(value * 180 / PI),
    "factorial": factorial,
    "comb": _comb,
    "perm": _perm,
    "gcd": lambda *values: math.gcd(*map(_whole, values)),
    "lcm": _lcm,
}
