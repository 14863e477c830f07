"""What one open page shows, and the changes that bring it up to date. static/live.js applies them.

["append", parent id, html]     ["morph", html]     ["draft", step id, reset, reasoning, chunks]
"""

from typing import Any
from uuid import UUID

from chat.agent.status import StepStatus
from chat.events import Draft
from chat.models import Turn, sql
from chat.web import parts
from chat.web.streaming import MarkdownStream

Change = list[Any]
LATER_TURNS = """WHERE conversation_id = (
    SELECT id FROM chat_conversation WHERE key = %s AND owner_id = %s
) AND id >= %s ORDER BY id"""


class Deleted(Exception):
    """The turns that the page shows are gone."""


class LivePage:
    def __init__(self, owner_id: int, key: UUID, turn_id: int, ended: bool) -> None:
        """`turn_id` is the last turn in the page, and `ended` whether it showed that as ended."""
        self.owner_id, self.key = owner_id, key
        self.turn_id, self.ended = turn_id, ended
        self.version: int | None = None
        self.step_id = 0  # The last step in the page. Those before it cannot change.
        self.streaming = False
        self._stamps: dict[str, str] = {}
        self._footer = ""

    def catch_up(self) -> list[Change]:
        rows = sql.select(Turn, "*", LATER_TURNS, [self.key, self.owner_id, self.turn_id])
        if self.turn_id and not rows:
            raise Deleted
        if rows and rows[0].pk == self.turn_id and (self.ended or rows[0].version == self.version):
            self.version = rows.pop(0).version
        changes = []
        for shown in parts.load(rows, from_step=self.step_id):
            changes += self._draw(shown)
        return changes

    def _draw(self, shown: parts.TurnParts) -> list[Change]:
        turn, footer = shown.turn, shown.footer
        if turn.pk != self.turn_id:
            changes = [["append", "log", shown.html()]]
        elif self.version is None:  # We cannot know how much of it the page has.
            changes = [["morph", shown.html()]]
        else:
            changes = [change for part in shown.parts if (change := self._change(part, turn))]
            changes += [["morph", footer]] if footer != self._footer else []
        self._stamps, self._footer = dict(part.stamp for part in shown.parts), footer
        self.turn_id, self.version, self.ended = turn.pk, turn.version, not turn.live
        step = shown.last_step
        self.step_id = step.pk if step else self.step_id
        self.streaming = step is not None and step.status == StepStatus.RUNNING
        return changes

    def _change(self, part: parts.StepPart | parts.CallPart, turn: Turn) -> Change | None:
        name, stamp = part.stamp
        if name not in self._stamps:
            return ["append", f"parts-{turn.pk}", part.html()]
        return ["morph", part.html()] if stamp != self._stamps[name] else None


class LiveDraft:
    """The text of one step as it streams in. Events may be lost, or repeated for other pages."""

    def __init__(self, step_id: int = 0) -> None:
        self.step_id = step_id
        self.has_gap = False
        self._text: list[str] = []
        self._reasoning: list[str] = []
        self._received = self._received_text = 0
        self._markdown = MarkdownStream()
        self._reset = True

    @property
    def unsent(self) -> bool:
        return bool(self._text)

    @property
    def empty(self) -> bool:
        return not self._received

    def take(self, draft: Draft) -> None:
        end = draft.offset + len(draft.text) + len(draft.reasoning)
        if draft.offset == self._received:
            text, reasoning = draft.text, draft.reasoning
        elif draft.offset == 0 and end > self._received:  # The whole draft.
            text = draft.text[self._received_text :]
            reasoning = draft.reasoning[self._received - self._received_text :]
        else:
            self.has_gap = self.has_gap or end > self._received
            return
        self._text.append(text)
        self._reasoning.append(reasoning)
        self._received, self._received_text = end, self._received_text + len(text)
        self.has_gap = False

    def change(self) -> Change:
        text, reasoning = "".join(self._text), "".join(self._reasoning)
        chunks = self._markdown.feed(text) if text else []
        change = ["draft", self.step_id, self._reset, reasoning, chunks]
        self._text, self._reasoning, self._reset = [], [], False
        return change
