"""Work for child processes, which keeps its large libraries and its crashes out of the server.

A job reads one line of JSON arguments and announces events as lines of JSON. If it fails, the last
line of its standard error says why.
"""

import json
import sys
from typing import Any


def arguments() -> Any:
    return json.loads(sys.stdin.readline())


def announce(**event: object) -> None:
    print(json.dumps(event), flush=True)
