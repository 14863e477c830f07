"""From a function's parameters to a pydantic validator and a short JSON schema."""

import json
from inspect import Parameter
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError, with_config
from pydantic.fields import FieldInfo
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema, to_jsonable_python
from typing_extensions import TypedDict  # Before Python 3.12, pydantic refuses typing's.

Arguments = TypeAdapter[dict[str, Any]]

_CONFIG = ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)
_PROBLEMS_SHOWN = 5


def adapter(parameters: list[Parameter], hints: dict[str, Any]) -> Arguments:
    # A BaseModel would reserve names that tools want, such as `schema`, `json` and `copy`.
    fields = {parameter.name: _field(parameter, hints) for parameter in parameters}
    shape: Any = TypedDict  # Type checkers accept only fields that are written out.
    return TypeAdapter(with_config(_CONFIG)(shape("Arguments", fields)))


def json_schema(arguments: Arguments) -> dict[str, Any]:
    schema = arguments.json_schema(schema_generator=_Compact)
    del schema["additionalProperties"]
    return schema


def parse(arguments: Arguments, data: dict[str, Any]) -> dict[str, Any]:
    # As JSON, where even a strict model takes a string for a date.
    return arguments.validate_json(json.dumps(data))


def canonical(arguments: Arguments, values: dict[str, Any]) -> dict[str, Any]:
    plain = arguments.dump_python(values, by_alias=True, round_trip=True, warnings=False)
    data: dict[str, Any] = to_jsonable_python(_sort_sets(plain), fallback=str)
    return data


def explain(error: ValidationError) -> str:
    return "; ".join(
        f"{'.'.join(map(str, problem['loc']))[:80] or 'arguments'}: {problem['msg'][:300]}"
        for problem in error.errors(include_url=False)[:_PROBLEMS_SHOWN]
    )


def _field(parameter: Parameter, hints: dict[str, Any]) -> Any:
    if parameter.kind not in (Parameter.POSITIONAL_OR_KEYWORD, Parameter.KEYWORD_ONLY):
        raise TypeError(f"A tool's arguments are passed by name, which {parameter} cannot be.")
    if parameter.name not in hints:
        raise TypeError(f"The parameter {parameter.name} needs a type annotation.")
    hint = hints[parameter.name]
    if description := _description(hint):
        hint = Annotated[hint, Field(description=description)]
    if isinstance(parameter.default, FieldInfo):
        return Annotated[hint, parameter.default]
    if parameter.default is not Parameter.empty:
        return Annotated[hint, Field(default=parameter.default)]
    return hint


def _description(hint: Any) -> str:
    if get_origin(hint) is Union:
        return next(filter(None, map(_description, get_args(hint))), "")
    return next((note for note in getattr(hint, "__metadata__", ()) if isinstance(note, str)), "")


def _sort_sets(value: Any) -> Any:
    """A set's order differs between processes, and a turn can move from one to another."""
    if isinstance(value, dict):
        return {key: _sort_sets(item) for key, item in value.items()}
    if isinstance(value, set | frozenset):
        return sorted(map(_sort_sets, value), key=repr)
    if isinstance(value, list | tuple):
        return [_sort_sets(item) for item in value]
    return value


class _Compact(GenerateJsonSchema):
    """Leaves out what tells a model nothing, as it reads every schema at every step."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def generate(self, schema: Any, mode: Any = "validation") -> JsonSchemaValue:
        result = super().generate(schema, mode)
        for definition in (result, *result.get("$defs", {}).values()):
            definition.pop("title", None)
        return result

    def default_schema(self, schema: core_schema.WithDefaultSchema) -> JsonSchemaValue:
        result = super().default_schema(schema)
        if result.get("default", ...) is not None:
            return result
        # Leaving the argument out says the same as null.
        del result["default"]
        match result.get("anyOf"):
            case [dict(only), {"type": "null"}]:
                del result["anyOf"]
                return only | result
        return result
