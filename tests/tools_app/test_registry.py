import re
import sys
from pathlib import Path

import pytest
from django.apps import apps
from django.core.exceptions import ImproperlyConfigured

from tests.tools_app.calls import call
from tools_app import registry
from tools_app.execution import Outcome

HEAD = "from tools_app import tool\n"
PING = HEAD + "@tool\ndef ping(): ...\n"


def test_files_and_modules_load_after_the_builtins(tmp_path, monkeypatch, settings):
    (tmp_path / "email.py").write_text(PING)
    (tmp_path / "my_tools.py").write_text(PING.replace("ping", "pong"))
    monkeypatch.setattr(sys, "path", [*sys.path, str(tmp_path)])
    monkeypatch.setattr(registry, "tools", {})
    settings.AGENTSITE_TOOLS = [str(tmp_path / "email.py"), "my_tools", str(tmp_path / "email.py")]

    apps.get_app_config("tools_app").ready()

    assert list(registry.tools)[-3:] == ["get_weather", "ping", "pong"]
    assert hasattr(sys.modules["email"], "message_from_bytes")


@pytest.mark.parametrize(
    ("code", "line", "reason"),
    [
        ("def f(:\n", 2, "SyntaxError"),
        ("\nimport no_such_package\n", 3, "no_such_package"),
        ("import json\njson.loads('{')\n", 3, "JSONDecodeError"),
        ("raise SystemExit(3)\n", 2, "SystemExit"),
        ("@tool\ndef f(x): ...\n", 2, "type annotation"),
        ("@tool\ndef f(x: 'Nothing'): ...\n", 2, "Nothing"),
        ("@tool(timeout=0)\ndef f(): ...\n", 2, "above 0"),
        ("@tool\ndef calculate(): ...\n", 2, "calculate is taken"),
    ],
)
def test_a_broken_module_is_named_with_its_line(tmp_path, code, line, reason):
    path = tmp_path / "broken.py"
    path.write_text(HEAD + code)
    with pytest.raises(ImproperlyConfigured, match=reason) as caught:
        registry.load([registry.BUILTINS, str(path)])
    assert f"{path}, line {line}:" in str(caught.value)


@pytest.mark.parametrize("source", ["no_such_module", "no_such_file.py", "json"])
def test_a_source_without_tools_is_named(source):
    with pytest.raises(ImproperlyConfigured, match=f"AGENTSITE_TOOLS: {source}"):
        registry.load([source])


async def test_the_example_in_the_manual_works(tmp_path, monkeypatch):
    manual = (Path(__file__).parents[2] / "docs/tools.md").read_text(encoding="utf-8")
    example = re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1]
    monkeypatch.chdir(tmp_path)
    Path("notes.py").write_text(example)

    save_note = registry.load(["notes.py"])["save_note"]

    assert await call(save_note.function, text="Buy milk") == Outcome("ok", "Saved.")
    assert Path("notes.txt").read_text() == "Buy milk\n"
    assert len(example.splitlines()) <= 10
