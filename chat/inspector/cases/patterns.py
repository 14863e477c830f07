"""Regular expressions that people type, run where they cannot hang us: in a child process."""

import json
import subprocess
import sys

SECONDS = 2
# The watchdog is a thread that needs no lock, so the child ends even if we have died.
CHILD = f"""
import faulthandler, json, re, sys
patterns, text = json.load(sys.stdin)
faulthandler.dump_traceback_later({SECONDS}, exit=True)
for pattern in patterns:
    try:
        found = bool(re.search(pattern, text))
    except Exception as error:
        found = f"is not a regular expression: {{error}}"
    print(json.dumps(found), flush=True)
"""


def unmatched(patterns: list[str], text: str) -> list[str]:
    """Raises ValueError for one that is malformed or slow."""
    if not patterns:
        return []
    child = subprocess.run(
        [sys.executable, "-I", "-S", "-c", CHILD],
        input=json.dumps([patterns, text]).encode(),
        capture_output=True,
        start_new_session=True,  # Ctrl-C is for the command to deal with.
    )
    answers = [*map(json.loads, child.stdout.splitlines()), f"took more than {SECONDS} seconds"]
    missed = []
    for pattern, found in zip(patterns, answers, strict=False):
        if isinstance(found, str):
            raise ValueError(f"/{pattern}/ {found}.")
        if not found:
            missed.append(pattern)
    return missed
