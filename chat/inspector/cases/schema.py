"""The case file, as docs/cases.md describes it."""

import re
from difflib import get_close_matches
from typing import Annotated, Any, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    Field,
    ValidationError,
    field_validator,
    model_validator,
)
from pydantic_core import ErrorDetails

from chat.actions.sending import MAX_MESSAGE
from chat.agent.status import LIVE, OPEN, CallStatus, TurnStatus
from chat.agent.text import Json, parse_arguments, to_json, visible
from chat.inspector.cases import patterns, spelling

VERSION = 1
MAX_BYTES = 2_000_000
MAX_CHECKS = 100  # Of one kind.
T = TypeVar("T")
PROBLEMS = {
    "missing": "It is missing.",
    "string_type": "It must be text. Quote text that has a colon or brackets in it.",
    "dict_type": "It must have the form `name: value`.",
    "model_type": "It must have fields, in the form `name: value`.",
}


class BadCase(Exception):
    """Each line of the message names the file, and the field or line."""


def _word(text: object) -> object:
    return re.sub("[- ]", "_", text.strip().lower()) if isinstance(text, str) else text


def _one_of(choices: list[T]) -> BeforeValidator:
    def choose(text: object) -> object:
        if _word(text) not in choices:
            raise ValueError(f"It must be one of: {', '.join(map(str, choices))}.")
        return _word(text)

    return BeforeValidator(choose)


def _filled(text: str) -> str:
    if not text.strip():
        raise ValueError("It is empty. Quote text that starts with #.")
    return text


def _tool_name(text: str) -> str:
    if not re.fullmatch(r"[\w.-]+", text.strip()):
        raise ValueError("It must be one tool's name. Write several as [first, second].")
    return text.strip()


def _arguments(value: Json) -> Json:
    arguments: Json = spelling.typed(value)
    if parse_arguments(to_json(arguments)) is None:
        raise ValueError("They are nested too deeply.")
    return arguments


Many = Annotated[list[T], BeforeValidator(lambda v: v if isinstance(v, list) else [v])]
Filled = Annotated[str, AfterValidator(_filled)]
ToolName = Annotated[str, AfterValidator(_tool_name)]
Arguments = Annotated[Json, AfterValidator(_arguments)]
Count = Annotated[int, Field(ge=0, le=2**31 - 1)]
Ending = Annotated[TurnStatus, _one_of([each for each in TurnStatus if each not in LIVE])]
Outcome = Annotated[CallStatus, _one_of([each for each in CallStatus if each not in OPEN])]


class Fields(BaseModel):
    @model_validator(mode="before")
    @classmethod
    def _known(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        fields = {}
        for typed, value in given.items():
            if (name := str(_word(typed))) not in cls.model_fields:
                known = get_close_matches(name[:80], cls.model_fields, 1) or cls.model_fields
                raise ValueError(f"There is no field {typed[:80]!r}. Try: {', '.join(known)}.")
            if name in fields:
                raise ValueError(f"{name} is given twice.")
            fields[name] = value
        return fields


class Result(Fields):
    tool: str
    arguments: Arguments = {}
    approved_arguments: Arguments | None = None
    status: Outcome = CallStatus.OK
    result: str
    cut_at: Count | None = None


class File(Fields):
    name: str
    note: str = ""
    image_type: str = ""
    cut_at: Count | None = None
    text: str


class Step(Fields):
    text: str = ""
    calls: Many[Result] = []


class Exchange(Fields):
    question: str = ""
    attachments: Many[File] = []
    steps: Many[Step] = []
    answer: str = ""
    status: Ending = TurnStatus.COMPLETED

    @model_validator(mode="after")
    def _answered(self) -> Self:
        if self.status == TurnStatus.COMPLETED and not self.answer.strip():
            raise ValueError("It needs an answer, or a status that says why it has none.")
        return self


class Wanted(Fields):
    tool: ToolName
    arguments: Arguments = {}

    def __str__(self) -> str:
        return f"{self.tool} with {to_json(self.arguments)}" if self.arguments else self.tool


Named = Annotated[Wanted, BeforeValidator(lambda v: {"tool": v} if isinstance(v, str) else v)]


class Checks(Fields):
    status: Many[Ending] = Field(default=[TurnStatus.COMPLETED], min_length=1)
    called: Many[Named] = Field(default=[], max_length=MAX_CHECKS)
    not_called: Many[Named] = Field(default=[], max_length=MAX_CHECKS)
    contains: Many[Filled] = Field(default=[], max_length=MAX_CHECKS)
    not_contains: Many[Filled] = Field(default=[], max_length=MAX_CHECKS)
    matches: Many[Annotated[Filled, Field(max_length=1000)]] = Field(
        default=[], max_length=MAX_CHECKS
    )
    max_steps: Count | None = None
    max_tokens: Count | None = None

    @field_validator("matches")
    @classmethod
    def _compile(cls, matches: list[str]) -> list[str]:
        patterns.unmatched(matches, "")
        return matches


class Case(Fields):
    version: int
    name: str = Field(default="", max_length=200)
    question: str = Field(max_length=MAX_MESSAGE)
    checks: Checks
    results: Many[Result] = []
    tools_off: Many[ToolName] = []
    attachments: Many[File] = []
    history: Many[Exchange] = []
    original: str = ""

    @field_validator("version")
    @classmethod
    def _current(cls, version: int) -> int:
        if version != VERSION:
            raise ValueError(f"This Agentsite reads only version {VERSION}.")
        return version

    @model_validator(mode="after")
    def _asks(self) -> Self:
        if not self.question.strip() and not self.history:
            raise ValueError("question: It may be empty only to continue a history.")
        return self


def parse(content: bytes, file: str) -> Case:
    try:
        if len(content) > MAX_BYTES:
            raise spelling.Unreadable(f"A case may have at most {MAX_BYTES:,} bytes.")
        return Case.model_validate(spelling.read(content))
    except spelling.Unreadable as error:
        problems = [str(error)]
    except ValidationError as error:
        problems = [_problem(each) for each in error.errors(include_input=False)[:10]]
    raise BadCase(visible("\n".join(f"{file}: {problem}" for problem in problems)))


def _problem(error: ErrorDetails) -> str:
    field = "".join(f"[{at + 1}]" if isinstance(at, int) else f".{at}" for at in error["loc"])
    problem = PROBLEMS.get(error["type"]) or error["msg"].removeprefix("Value error, ")
    return f"{field[1:]}: {problem}" if field else problem


def dump(case: Case) -> str:
    fields = case.model_dump(mode="json", exclude_defaults=True)
    # Always shown, because it is checked even when it is left out.
    status = [str(each) for each in case.checks.status]
    others = {name: check for name, check in fields["checks"].items() if name != "status"}
    fields["checks"] = {"status": status if len(status) > 1 else status[0]} | others
    return spelling.write(fields)
