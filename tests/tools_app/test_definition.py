import os
import subprocess
import sys
from datetime import date
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field

from tools_app import ToolContext, ToolError, tool


class Guest(BaseModel, strict=True):
    title: str
    born: date = date(2000, 1, 1)


@tool
def book(
    guest: Guest,
    context: ToolContext,
    room: Annotated[Literal["single", "double"], "Which kind"] = "single",
    note: Annotated[str, "For the desk"] | None = None,
    nights: int = Field(1, gt=0),
):
    """Book a room."""
    return guest


def test_the_schema_says_what_the_signature_does_and_no_more():
    assert (book.tool.name, book.tool.description) == ("book", "Book a room.")
    assert book.tool.side_effects
    born = {"type": "string", "format": "date", "default": "2000-01-01"}
    assert book.tool.parameters == {
        "type": "object",
        "required": ["guest"],
        "properties": {
            "guest": {"$ref": "#/$defs/Guest"},
            "room": {
                "type": "string",
                "enum": ["single", "double"],
                "default": "single",
                "description": "Which kind",
            },
            "note": {"type": "string", "description": "For the desk"},
            "nights": {"type": "integer", "default": 1, "exclusiveMinimum": 0},
        },
        "$defs": {
            "Guest": {
                "type": "object",
                "required": ["title"],
                "properties": {"title": {"type": "string"}, "born": born},
            }
        },
    }


def test_the_function_stays_callable():
    assert book("anything", None) == "anything"


def test_calls_that_mean_the_same_are_equal():
    guest = {"title": "Dr", "born": "2000-01-01"}
    full = {"guest": guest, "room": "single", "note": None, "nights": 1}
    assert book.tool.validate({"nights": "1", "guest": {"title": "Dr"}}) == full
    assert book.tool.validate(full) == full


def test_sets_have_one_order_and_parameters_any_name():
    @tool
    def label(schema: set[str], json: int = 0, _copy: int = 1): ...

    arguments = label.tool.validate({"schema": list("hgfedcba")})
    assert arguments == {"schema": list("abcdefgh"), "json": 0, "_copy": 1}


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        ({}, "guest: Field required"),
        ({"guest": {}}, "guest.title: Field required"),
        ({"guest": {"title": "Dr"}, "nights": 0}, "nights: Input should be greater than 0"),
        ({"guest": {"title": "Dr"}, "context": {}}, "context: Extra inputs"),
        ({f"{n}" * 1000: n for n in range(100)}, "Extra inputs"),
        ([], "arguments: Input should be an object"),
    ],
)
def test_bad_arguments_get_a_short_explanation(arguments, problem):
    with pytest.raises(ToolError, match=problem) as caught:
        book.tool.validate(arguments)
    assert str(caught.value).endswith("book takes guest, room, note, nights.")
    assert len(str(caught.value)) < 800


def untyped(x): ...
def starred(*x: int): ...
def größe(): ...


@pytest.mark.parametrize(
    ("function", "reason"), [(untyped, "annotation"), (starred, "by name"), (größe, "A-Z")]
)
def test_a_function_that_no_model_could_call_is_refused(function, reason):
    with pytest.raises((TypeError, ValueError), match=reason):
        tool(function)


def test_authors_need_no_django():
    code = "import sys, tools_app; assert 'django' not in sys.modules"
    environment = os.environ | {"DJANGO_SETTINGS_MODULE": ""}
    assert subprocess.run([sys.executable, "-c", code], env=environment).returncode == 0
