import socket

import pytest

from tools_app.mcp.arguments import fault_in, problems


def about(rule, **more):
    return {"type": "object", "properties": {"a": rule}, **more}


def test_it_follows_local_references_and_the_declared_dialect():
    schema = about({"$ref": "#/definitions/pair"}, definitions={"pair": {"items": [{"const": 1}]}})
    schema["$schema"] = "http://json-schema.org/draft-07/schema#"

    assert problems(schema, {"a": [1]}) == ""
    assert problems(schema, {"a": [2]}) == "a.0: 1 was expected"


def test_a_remote_reference_is_not_fetched():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        schema = about({"$ref": f"http://127.0.0.1:{listener.getsockname()[1]}/"}, required=["b"])

        assert problems(schema, {"a": 1}) == "arguments: 'b' is a required property"

        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


def test_no_schema_takes_for_ever():
    assert problems(about({"pattern": "^(a+)+$"}), {"a": "a" * 99 + "!"}).startswith("a: it must")
    assert problems(about({"pattern": r"\p{L}"}), {"a": "1é"}) == ""
    assert problems({"$ref": "#"}, {}) == ""
    doubling = {f"{n}": {"allOf": [{"$ref": f"#/$defs/{n + 1}"}] * 2} for n in range(60)}
    assert problems({"$ref": "#/$defs/0", "$defs": doubling | {"60": {}}}, {}) == ""


def test_nor_does_one_with_an_inner_dialect_or_dynamic_references():
    inner = {"$schema": "http://json-schema.org/draft-07/schema#", "pattern": "^(a+)+$"}
    assert problems(about(inner), {"a": "a" * 99 + "!"}).startswith("a: it must")
    doubling = {f"{n}": {"allOf": [{"$dynamicRef": f"#/$defs/{n + 1}"}] * 2} for n in range(60)}
    assert problems({"$ref": "#/$defs/0", "$defs": doubling | {"60": {}}}, {}) == ""


@pytest.mark.parametrize("target", [{"type": "int"}, ["a"], {"minimum": "1"}])
def test_a_reference_to_what_is_no_schema_is_left_to_the_server(target):
    assert problems(about({"$ref": "#/components/A"}, components={"A": target}), {"a": 1}) == ""


def test_a_schema_that_no_request_could_carry_is_faulty():
    assert "Infinity" in fault_in(about({"maximum": float("inf")}))
