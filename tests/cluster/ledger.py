"""Tools whose side effect is a line in a file. Loaded through AGENTSITE_TOOLS."""

import os
import time
from pathlib import Path

from tools_app import tool


def record(effect):
    ledger = Path(os.environ["LEDGER"])
    with ledger.open("a") as file:
        file.write(f"{effect} {os.getpid()}\n")
    time.sleep(0.3)
    while ledger.with_suffix(".hold").exists():
        time.sleep(0.02)
    return f"Recorded {effect}."


@tool
def pay(effect: str) -> str:
    """Pay a small sum. Deployments make this one automatic."""
    return record(effect)


@tool
def wire(effect: str) -> str:
    """Pay a large sum. This one asks."""
    return record(effect)
