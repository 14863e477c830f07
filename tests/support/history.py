"""Made-up turns of every kind, stored in bulk as a worker would have left them."""

import hashlib
import itertools
import json
import random
from collections import defaultdict
from datetime import timedelta

from django.core.management.color import no_style
from django.db import connection, transaction
from django.db.models import Max

from chat.agent import state
from chat.agent.providers.base import Prompt
from chat.agent.providers.chat_completions.request import pieces
from chat.agent.status import LIVE, CallStatus, StepStatus, TurnStatus
from chat.agent.transcript import transcript
from chat.models import Conversation, Piece, Step, ToolCall, Turn, records, requests

# How often each is used, and its price for a token in billionths of a dollar.
MODELS = {
    "gpt-5-mini": (50, 400),
    "claude-sonnet-4-5": (25, 4000),
    "gemini-2.5-flash": (15, 500),
    "qwen3-8b": (10, None),
    "o3-pro": (0.02, 30_000),
}
# How often each is called, how often it fails, and its usual seconds.
TOOLS = {
    "calculator": (30, 0.02, 0.002),
    "web_search": (25, 0.04, 0.9),
    "get_weather": (20, 0.03, 0.3),
    "fetch_page": (14, 0.22, 1.4),
    "current_time": (7, 0.01, 0.001),
    "send_email": (4, 0.05, 0.6),
    "convert_units": (0.02, 0.5, 0.01),
}
STATUSES = {
    "completed": 90, "stopped": 3, "failed": 3, "step_limit": 1.5, "repeated_call": 1,
    "truncated": 0.7, "token_limit": 0.3, "time_limit": 0.2, "empty": 0.2, "refused": 0.02,
}  # fmt: skip
SPECS = [state.ToolSpec(name, name, {"type": "object"}, False, False, dict) for name in TOOLS]
# By Zipf's law: the first word is in nearly every turn, and each of the last in a handful.
COMMON = (
    "the of and to in is for what weather report price how tomorrow invoice summary Paris meeting "
    "budget train email convert latest release compare total forecast Tokyo notes 天気 café"
)
SYLLABLES = [consonant + vowel for consonant in "bdklmnrstv" for vowel in "aeio"]
WORDS = [*COMMON.split(), *map("".join, itertools.product(SYLLABLES, repeat=3))]
WEIGHTS = list(itertools.accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))
TABLES = (Conversation, Turn, Step, ToolCall)


class History:
    """Call `conversation` any number of times, and then `save`."""

    def __init__(self, seed=0, statuses=STATUSES):
        self.random, self.statuses, self.rows = random.Random(seed), statuses, defaultdict(list)
        last = {table: table.objects.aggregate(last=Max("pk"))["last"] or 0 for table in TABLES}
        self.ids = {table: itertools.count(last[table] + 1) for table in TABLES}

    def text(self, words):
        return " ".join(self.random.choices(WORDS, cum_weights=WEIGHTS, k=words))

    def conversation(self, owner_id, at, turns=1):
        """It ends early at a turn that is still under way."""
        row = Conversation(pk=next(self.ids[Conversation]), owner_id=owner_id, updated_at=at)
        self.rows[Conversation].append(row)
        model = self._pick({name: figures[0] for name, figures in MODELS.items()})
        earlier, self._base = [], (None, [])
        while len(earlier) < turns and not (earlier and earlier[-1].status in LIVE):
            turn = self._turn(row, model, earlier, at)
            columns = records._summary(turn)
            columns["ended_at"] = columns["ended_at"] and at + timedelta(seconds=turn.seconds)
            columns |= {"owner_id": owner_id, "parent_id": row.head_id, "created_at": at}
            stored = Turn(turn.id, conversation=row, question=turn.question, **columns)
            self.rows[Turn].append(stored)
            row.head_id, row.title = turn.id, row.title or turn.question[:80]
            earlier.append(turn)
        return len(earlier)

    @transaction.atomic
    def save(self):
        for table in (*TABLES, Piece):
            table.objects.bulk_create(
                self.rows.pop(table, []), 500, ignore_conflicts=table is Piece
            )
        with connection.cursor() as cursor:
            for statement in connection.ops.sequence_reset_sql(no_style(), TABLES):
                cursor.execute(statement)

    def _pick(self, weights):
        return self.random.choices(list(weights), weights.values())[0]

    def _pass(self, seconds):
        self._now += timedelta(seconds=seconds * self.random.lognormvariate(0, 0.6))
        return self._now

    def _turn(self, conversation, model, earlier, at):
        question = self.text(self.random.randint(4, 24)).capitalize() + "?"
        status = TurnStatus(self._pick(self.statuses))
        turn, self._now = state.Turn(question, status, id=next(self.ids[Turn])), at
        steps = self._pick({1: 40, 2: 38, 3: 14, 4: 5, 8: 2.9, 30: 0.05})
        for number in range(1, steps + 1):
            while self.random.random() < 0.04:
                lost = self.random.choice([StepStatus.RETRIED, StepStatus.LOST])
                self._step(conversation, model, [*earlier, turn], number, lost, calls=0)
            ending = {"failed": StepStatus.FAILED, "stopped": StepStatus.STOPPED}.get(status)
            last = number == steps
            step_status = ending if last and ending else StepStatus.DONE
            calls = 0 if last else self._pick({1: 9, 2: 1})
            self._step(conversation, model, [*earlier, turn], number, step_status, calls)
        turn.seconds = (self._now - at).total_seconds()
        return turn

    def _step(self, conversation, model, turns, number, status, calls):
        turn, messages = turns[-1], transcript("Be brief.", turns)
        prompt = Prompt(messages, SPECS, closing=False, adaptations=frozenset(), parameters={})
        sent = pieces(prompt, model, model, frozenset())
        step = state.Step(number, model, model, status=status, id=next(self.ids[Step]))
        step.text = "" if calls else self.text(self.random.randint(5, 90))
        step.started_at, step.first_token_at = self._now, self._pass(0.4)
        step.ended_at, step.context_window = self._pass(1.2), 128_000
        size = 600 + sum(len(piece.text) for piece in sent) // 4
        step.usage = state.Usage(size, 20 + len(step.text) // 4, size // 2 * (number > 1))
        step.cost = MODELS[model][1] and MODELS[model][1] * step.usage.tokens
        step.calls = [self._call(turn, step) for _ in range(calls)]
        turn.attempts.append(step)
        columns = records._columns(step, records.STEP) | vars(step.usage)
        columns |= self._request(conversation, step, sent)
        self.rows[Step].append(Step(step.id, turn_id=turn.id, **columns))

    def _request(self, conversation, step, sent):
        row = Turn(conversation=conversation)
        keys, (base_id, base) = [requests._key(piece, row) for piece in sent], self._base
        shared = len(list(itertools.takewhile(bool, map(str.__eq__, keys, base))))
        new = [(key, piece) for key, piece in zip(keys, sent, strict=True) if key not in base]
        self.rows[Piece] += [Piece(**requests._row(*each, row)) for each in new]
        self._base = step.id, keys
        return {
            "base_id": base_id,
            "shared": shared,
            "added": " ".join(keys[shared:]),
            "request_hash": hashlib.sha256("".join(p.text for p in sent).encode()).hexdigest(),
        }

    def _call(self, turn, step):
        name = self._pick({name: figures[0] for name, figures in TOOLS.items()})
        _, failure_rate, seconds = TOOLS[name]
        pk = next(self.ids[ToolCall])
        call = state.Call(f"call_{pk}", name, json.dumps({"query": self.text(4)}), id=pk)
        if name == "send_email" and self.random.random() < 0.2:
            call.status, call.result = CallStatus.DENIED, "The user denied this call."
        else:
            call.started_at, call.ended_at = self._now, self._pass(seconds)
            call.status = CallStatus.OK
            call.result = self.text(self._pick({8: 60, 60: 30, 300: 9.9, 6000: 0.1}))
            if self.random.random() < failure_rate:
                call.status, call.result = CallStatus.ERROR, "The service did not answer."
        columns = records._columns(call, records.CALL)
        self.rows[ToolCall].append(ToolCall(pk, turn_id=turn.id, step_id=step.id, **columns))
        return call
