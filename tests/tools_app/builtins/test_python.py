import asyncio
import re
import subprocess
import sys
import time

import psutil
import pytest

from chat.models import ToolCall, Turn
from tests.support.model import Gate, calls, results, says
from tests.support.people import run_worker
from tests.tools_app.calls import call
from tools_app.builtins import python, run_python
from tools_app.definition import Documents, ToolContext, ToolError

ENDLESS = "while True: pass"


class Attached(Documents):
    attachments = ("sales 1.csv", "other.txt")

    def __init__(self):
        self.loaded = []

    async def text(self, name):
        self.loaded.append(name)
        return "city,sold\nKöln,3\nRome,4\n"


def sandboxes(parent=None):
    found = []
    for child in psutil.Process(parent).children():
        if alive(child, named="monty"):
            found.append(child)
    return found


def alive(process, named=""):
    try:
        return process.name().startswith(named) and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def wait_until(condition):
    deadline = time.monotonic() + 25
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.005)
    return value


@pytest.mark.parametrize(
    ("code", "text"),
    [
        ("print(1)\nprint(2)", "1\n2\n"),
        ("é = 'ü'; é * 2, 3  # Done", "('üü', 3)\n"),
        ("x = 2\r\n(x +\r\n 1)\r\n", "3\n"),
        ("if __name__ == '__main__':\n    print('main')", "main\n"),
        ("import sys\nsys.version_info[:2]", "(3, 14)\n"),
        ("x = 1", "The program printed nothing. Use print() to see a value."),
    ],
)
async def test_it_returns_the_output_and_the_last_value(code, text):
    outcome = await call(run_python, code=code)
    assert (outcome.status, outcome.text) == ("ok", text)


async def test_it_has_the_modules_that_it_names():
    modules = re.search(r"Has (.+?)\.", run_python.tool.description)[1]
    assert (await call(run_python, code=f"import {modules}")).status == "ok"


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("print('so far')\n1 / 0", "Line 2: ZeroDivisionError: division by zero\nIts output"),
        ("x = = 1", "Line 1: SyntaxError"),
        ("import socket", "ModuleNotFoundError"),
        ("import subprocess", "ModuleNotFoundError"),
        (f"open({__file__!r}).read()", "FileNotFoundError"),
        ("open('a.txt', 'w')", "cannot be written"),
        ("import os\nos.environ['PATH']", "not supported"),
        ("import time\ntime.sleep(60)", "sleep limit"),
        ("print('x' * 200_001)", "printed more than"),
        pytest.param("#" * 50_001, "longer than 50,000", id="long"),
        ("def f(): f()\nf()", "RecursionError"),
        ("raise ValueError('x' * 10**6)", "ValueError"),
        ("x = ['x' * 10**6]\nfor _ in range(50): x = [x, x]\nx", "printed more than|MemoryError"),
    ],
)
async def test_what_it_cannot_do_is_a_short_error(code, words):
    outcome = await call(run_python, code=code)
    assert (
        outcome.status == "error" and re.search(words, outcome.text) and len(outcome.text) < 5_000
    )


async def test_it_loads_only_the_attachments_that_it_reads():
    context = ToolContext("key", documents := Attached())
    code = """import csv, os
with open('sales 1.csv', newline='') as file:
    print(sum(int(row['sold']) for row in csv.DictReader(file)), os.listdir('.'))"""

    assert await run_python(code, context) == "7 ['sales 1.csv', 'other.txt']\n"
    assert documents.loaded == ["sales 1.csv"]
    with pytest.raises(ToolError, match=r"There are: sales 1\.csv, other\.txt"):
        await run_python("open('sales.csv')", context)


def test_calls_share_nothing_and_run_on_any_loop():
    async def crowd():
        codes = ["x = 1", "x"] * python.AT_ONCE
        return [o.status for o in await asyncio.gather(*(call(run_python, code=c) for c in codes))]

    assert asyncio.run(crowd()) == asyncio.run(crowd()) == ["ok", "error"] * python.AT_ONCE


async def test_cancelling_ends_the_sandbox(monkeypatch):
    monkeypatch.setattr(python, "MAX_SECONDS", 60)
    running = asyncio.create_task(call(run_python, code=ENDLESS))
    [sandbox] = await asyncio.to_thread(wait_until, sandboxes)
    await asyncio.to_thread(wait_until, lambda: sandbox.cpu_times().user > 0.05)
    running.cancel()
    await asyncio.to_thread(wait_until, lambda: not alive(sandbox))
    assert running.cancelled()


def test_a_sandbox_does_not_outlive_a_killed_server_for_long():
    program = f"""import asyncio, tools_app
from tools_app.builtins import python
python.MAX_SECONDS = 2
asyncio.run(python.run_python({ENDLESS!r}, tools_app.ToolContext("key")))"""
    with subprocess.Popen([sys.executable, "-c", program]) as server:
        [sandbox] = wait_until(lambda: sandboxes(server.pid))
        wait_until(lambda: sandbox.cpu_times().user > 0.02)
        server.kill()
    assert wait_until(lambda: not alive(sandbox))


@pytest.mark.parametrize(
    ("code", "words"),
    [
        (ENDLESS, "time limit exceeded"),
        ("x = []\nwhile True: x.append('x' * 10**6)", "memory limit exceeded"),
        ("while True: print('x' * 100)", "printed more than 200,000 characters"),
    ],
    ids=["endless", "memory", "flood"],
)
def test_a_runaway_is_a_tool_error_while_another_chat_streams(
    alice, bob, model, monkeypatch, code, words
):
    monkeypatch.setattr(python, "MAX_SECONDS", 3 if code == ENDLESS else 60)
    gate = Gate()

    def respond(request):
        if request["messages"][-1]["content"] == "Talk":
            return says("One ", gate, "two.")
        # The spinning keeps the sandbox busy for long enough to be seen at work.
        spin = "import time\nend = time.time() + 2\nwhile time.time() < end: pass\n"
        return says("It failed.") if results(request) else calls("run_python", code=spin + code)

    def meanwhile():
        [sandbox] = wait_until(sandboxes)
        gate.open()
        wait_until(Turn.objects.filter(pk=talk.pk, status="completed").exists)
        assert alive(sandbox)

    model.respond = respond
    talk, run = bob.ask("Talk"), alice.ask("Run")
    run_worker(talk, run, meanwhile=meanwhile)

    assert run.status == "completed"
    assert words in results(model.requests[-1])[0]
    assert ToolCall.objects.get().status == "error"
