"""Someone at a Chromium page, who acts only on what the page shows."""

import asyncio
import difflib
import itertools
import time
from dataclasses import dataclass, field

from playwright.async_api import Error

from tests.chaos import script
from tests.support.pages import LOG

LOOK = """() => {
    const turn = document.querySelector(".turn:last-child");
    return {
        question: turn?.querySelector(".question").textContent,
        status: turn?.querySelector(".end").dataset.status,
        ended: !turn?.querySelector(".end.live"),
        asks: turn?.querySelector(".approval header")?.textContent,
        texts: [...(turn?.querySelectorAll(".prose") ?? [])].map((prose) => prose.textContent),
        unsent: document.querySelector("#composer textarea").value,
    };
}"""
# The page keeps its send_key until the server accepts the message, so a resend has the same one.
SEND = """(text) => {
    const form = document.getElementById("composer");
    if (text) form.elements.message.value = text;
    if (form.elements.message.value) form.requestSubmit();
}"""
CLICK = "(selector) => document.querySelector(selector)?.click()"
APPROVE, DENY, STOP = ".approval .choices > .primary", ".approval .danger", "#composer .stop"


@dataclass
class Diary:
    """What everyone did and saw."""

    asked: list = field(default_factory=list)
    stopped: set = field(default_factory=set)
    stuck: list = field(default_factory=list)
    wrong_pages: list = field(default_factory=list)
    compared: int = 0
    numbers: itertools.count = field(default_factory=itertools.count)


class Person:
    def __init__(self, page, url, diary, faults, rng, patience):
        self.page, self.url, self.diary, self.rng, self.patience = page, url, diary, rng, patience
        self.faults, self._lost_scripts = faults, []
        page.on("requestfailed", lambda request: self._note_failure(request))
        page.on("pageerror", lambda error: self._note_script_error(error))

    def _note_failure(self, request):
        if request.resource_type == "script":
            self._lost_scripts.append((request.url, request.failure))

    def _note_script_error(self, error):
        if not self._lost_scripts:
            self.diary.wrong_pages.append(f"Script error: {error.stack}")

    async def chat_until(self, finished):
        while not finished():
            await self._open(self.url)
            for _ in range(self.rng.randint(1, 8)):
                question = script.question(next(self.diary.numbers), self.rng)
                self.diary.asked.append(question)
                ended = await self._in_time(self._see_through(question))
                if not ended or finished():
                    break
            if ended:
                await self._compare_with_reloaded()
            else:
                self.diary.stuck.append(question)

    async def _in_time(self, work):
        """Time does not count while a fault is keeping a process down."""
        task, waited = asyncio.ensure_future(work), 0
        while waited < self.patience and not (await asyncio.wait([task], timeout=1))[0]:
            waited += not self.faults.under_way
        if task.cancel():
            return False
        task.result()
        return True

    async def _see_through(self, question):
        stop_at = time.monotonic() + self.rng.uniform(0.1, 2)
        stops, approves = self.rng.random() < 0.1, self.rng.random() < 0.8
        await self.page.evaluate(SEND, question)
        garbled = False
        while True:
            await asyncio.sleep(0.2)
            seen = await self.page.evaluate(LOOK)
            if not garbled and (garbled := _garbled(seen["texts"])):
                self.diary.wrong_pages.append(f"{question} showed {seen['texts']}")
            if seen["unsent"]:
                await self.page.evaluate(SEND)
            elif seen["question"] != question:
                continue
            elif seen["ended"]:
                return
            elif stops and time.monotonic() > stop_at:
                self.diary.stopped.add(question)
                await self.page.evaluate(CLICK, STOP)
                await self._until_answered()
            elif seen["asks"]:
                first_time = "needs your approval" in seen["asks"]
                await self.page.evaluate(CLICK, APPROVE if first_time and approves else DENY)
                await self._until_answered()

    async def _until_answered(self):
        """A Stop still on its way could reach the next turn."""
        while await self.page.locator(".htmx-request").count():
            await asyncio.sleep(0.05)

    async def _compare_with_reloaded(self):
        live, address = await self.page.evaluate(LOG), self.page.url
        await self._open(address)
        self.diary.compared += 1
        if live != (reloaded := await self.page.evaluate(LOG)):
            lines = difflib.unified_diff(live.split("\n"), reloaded.split("\n"), address, n=0)
            self.diary.wrong_pages.append("\n".join(itertools.islice(lines, 8)))

    async def _open(self, address):
        """A fault may cut off the page or one of its scripts, and then a person reloads."""
        deadline = time.monotonic() + 120
        while problem := await self._load(address):
            assert time.monotonic() < deadline, f"{address} does not open: {problem}"
            await asyncio.sleep(0.5)

    async def _load(self, address):
        self._lost_scripts.clear()
        try:
            response = await self.page.goto(address)
        except Error as error:
            return error
        return self._lost_scripts if response.ok else response.status


def _garbled(texts):
    return any(found != list(range(len(found))) for found in map(script.numbers, texts))
