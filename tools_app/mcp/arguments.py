"""Check arguments against a server's JSON schema.

This runs on the event loop with a stranger's schema, so it fetches nothing and never backtracks.
What cannot be checked that way is left to the server.
"""

import json
from collections.abc import Iterator
from contextlib import suppress
from contextvars import ContextVar
from functools import cache, lru_cache, partial
from itertools import count, islice
from typing import Any

from jsonschema import Draft202012Validator, SchemaError, ValidationError, validators
from pydantic_core import SchemaError as BadPattern
from pydantic_core import SchemaValidator, core_schema
from referencing import Registry
from referencing.exceptions import Unresolvable

MAX_REFERENCES = 2_000  # A few lines of schema can refer to each other a billion times.
_PROBLEMS_SHOWN = 5
_REFERENCES = ("$ref", "$dynamicRef", "$recursiveRef")

Json = dict[str, Any]
_followed: ContextVar[Iterator[int]] = ContextVar("followed")


def fault_in(schema: Json) -> str:
    """Why this is no JSON schema. A provider refuses a whole request for one bad schema."""
    try:
        _dialect(schema).check_schema(schema, format_checker=None)
        json.dumps(schema, allow_nan=False)
    except SchemaError as error:
        return f"{error.json_path}: {error.message}"[:200]
    except ValueError:
        return "it holds Infinity or NaN, which JSON does not have"
    except RecursionError:
        return "it is nested too deeply"
    return ""


def problems(schema: Json, arguments: Json) -> str:
    root = json.loads(json.dumps(schema), object_hook=_without_dialect)
    validator = _guarded(_dialect(schema))(root, registry=Registry())
    _followed.set(count())
    try:
        errors = list(islice(validator.iter_errors(arguments), _PROBLEMS_SHOWN))
    except Exception:  # A reference can lead anywhere, also to something that is no schema.
        return ""
    return "; ".join(
        f"{'.'.join(map(str, error.path))[:80] or 'arguments'}: {error.message[-300:]}"
        for error in errors
    )


class _Endless(Exception):
    pass


def _without_dialect(part: Json) -> Json:
    """Wherever it stands, "$schema" would bring in the library's own keywords again."""
    if isinstance(part.get("$schema"), str):
        del part["$schema"]
    return part


def _dialect(schema: Json) -> Any:
    declared = {"$schema": str(schema.get("$schema"))}
    return validators.validator_for(declared, default=Draft202012Validator)


@cache
def _guarded(dialect: Any) -> Any:
    own = dialect.VALIDATORS

    def reference(keyword: str, *given: Any) -> Iterator[ValidationError]:
        if next(_followed.get()) > MAX_REFERENCES:
            raise _Endless
        with suppress(Unresolvable):
            yield from own[keyword](*given)

    def additional(validator: Any, rule: Any, value: Any, schema: Json) -> Iterator[Any]:
        if "patternProperties" not in schema:
            yield from own["additionalProperties"](validator, rule, value, schema)

    keywords: Json = {"pattern": _pattern, "additionalProperties": additional}
    keywords |= {name: partial(reference, name) for name in _REFERENCES if name in own}
    unchecked = dict.fromkeys(["patternProperties", "unevaluatedProperties"], lambda *_: ())
    return validators.extend(dialect, keywords | unchecked)


def _pattern(_: Any, pattern: str, value: Any, __: Json) -> Iterator[ValidationError]:
    matcher = _linear_matcher(pattern)
    if matcher and isinstance(value, str) and not matcher.isinstance_python(value):
        yield ValidationError(f"it must match {pattern}")


@lru_cache(256)
def _linear_matcher(pattern: str) -> SchemaValidator | None:
    try:
        return SchemaValidator(core_schema.str_schema(pattern=pattern, regex_engine="rust-regex"))
    except BadPattern:
        return None
