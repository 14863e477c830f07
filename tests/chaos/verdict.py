"""Hold the database against what the people, the model server and the ledger saw."""

import hashlib
import json
from collections import Counter, defaultdict

from tests.chaos import script


def judge(site, diary):
    """Return figures that show what the run did, and the offences under each check."""
    stored = json.loads(site.shell("from tests.chaos.stored import dump; dump()"))
    effects = Counter(effect for effect, _ in site.effects())
    received = {hashlib.sha256(body).hexdigest() for body in site.model.bodies}
    answered = [step for step in stored["steps"] if step["answered"]]
    calls = stored["calls"]
    figures = {
        "turns": len(stored["turns"]),
        "endings": dict(Counter(turn["status"] for turn in stored["turns"])),
        "answered requests": len(answered),
        "side effects": effects.total(),
        "recoveries": stored["handed_over"].count(False),
        "hand-overs": stored["handed_over"].count(True),
        "unknown calls": sum(call["status"] == "unknown" for call in calls),
        "calls that asked, by reason": dict(Counter(filter(None, _column(calls, "ask_reason")))),
        "pages compared": diary.compared,
    }
    return figures, {
        "turns lost, doubled or stuck": list(_bad_turns(stored, diary)),
        "repeated side effects": [effect for effect, count in effects.items() if count > 1],
        "side effects misreported or unapproved": list(_bad_effects(calls, effects)),
        "rejected requests": site.model.faults,
        "stored requests never received": [s for s in answered if s["rebuilt"] not in received],
        "pages garbled or unlike a reloaded one": diary.wrong_pages,
        "logs with a traceback": site.tracebacks(),
    }


def _column(rows, name):
    return [row[name] for row in rows]


def _bad_turns(stored, diary):
    turns = defaultdict(list)
    for turn in stored["turns"]:
        turns[turn["question"]].append(turn)
    answers = {step["turn"]: step["text"] for step in stored["steps"]}
    for question in diary.asked:
        found = turns[question]
        whole = found and script.numbers(answers.get(found[0]["id"], ""))
        endings = [["completed"]] if whole == list(range(script.ANSWER_WORDS)) else []
        endings += [["stopped"]] if question in diary.stopped else []
        if question in diary.stuck or _column(found, "status") not in endings:
            yield question, "stuck" if question in diary.stuck else "ended wrongly", found


def _bad_effects(calls, effects):
    admitted = set()
    for call in calls:
        effect = json.loads(call["arguments"])["effect"]
        if call["status"] in ("ok", "unknown"):
            admitted.add(effect)
            if call["name"] == "wire" and not call["decided_by"]:
                yield effect, "ran without approval"
        if call["status"] == "ok" and effect not in effects:
            yield effect, "is recorded, and never happened"
    yield from ((effect, "happened, and is not recorded") for effect in effects.keys() - admitted)
