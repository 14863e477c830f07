"""Run one of the jobs in `jobs/` in a process that ends when this one does.

The link is the child's standard input: the system closes it however we die.
"""

import json
import os
import re
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

PROJECT = Path(__file__).parents[3]

# Only listed variables are passed on, since any other may be a secret.
SYSTEM = re.compile(
    r"PATH|HOME|USERPROFILE|(LOCAL)?APPDATA|SYSTEMROOT|WINDIR|TE?MP|TMPDIR|LANG|LC_\w+"
    r"|XDG_CACHE_HOME|PYTHON(HOME|PATH|UTF8)|(DY)?LD_LIBRARY_PATH|(OMP|GGML)_\w+"
    r"|\w+_VISIBLE_DEVICES",
    re.IGNORECASE,
)
NETWORK = re.compile(r"HF_\w+|(HTTPS?|ALL|NO)_PROXY|SSL_CERT_(FILE|DIR)", re.IGNORECASE)
LLAMA_ERROR = re.compile(r"^[\d.]+ E (.+)")


class JobError(Exception):
    """A job ended badly. The message is its own account of why."""


def environment(*, network: bool) -> dict[str, str]:
    env = {
        name: value
        for name, value in os.environ.items()
        if SYSTEM.fullmatch(name) or (network and NETWORK.fullmatch(name))
    }
    return env | {
        "PYTHONPATH": os.pathsep.join(filter(None, [str(PROJECT), env.get("PYTHONPATH")])),
        "PYTHONIOENCODING": "utf-8",
        "HF_HUB_DISABLE_TELEMETRY": "1",
    }


class Child:
    def __init__(self, job: str, arguments: dict[str, Any], *, network: bool = False) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "chat.runtime.local.jobs.keeper", job],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=environment(network=network),
            encoding="utf-8",
            errors="replace",
            # Out of reach of the terminal's Ctrl-C, on Unix and on Windows.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
        assert self._process.stdin and self._process.stdout and self._process.stderr
        self._input, self._output = self._process.stdin, self._process.stdout
        self._errors = self._process.stderr
        self._log: deque[str] = deque(maxlen=50)
        self._log_reader = threading.Thread(target=self._read_log, daemon=True)
        self._log_reader.start()
        # Arguments hold the server's key, and anyone can read a command line.
        with suppress(OSError):  # If it has died already, `events` says why.
            print(json.dumps(arguments, default=str), file=self._input, flush=True)

    def events(self) -> Iterator[dict[str, Any]]:
        """Yield what the job announces until it ends, and raise JobError if it failed."""
        with self._output:
            for line in self._output:
                if line.startswith('{"'):  # Libraries print here too.
                    yield json.loads(line)
        code = self._process.wait()
        self.stop()
        self._log_reader.join()
        if code:
            raise JobError(self._reason())

    def stop(self) -> None:
        with suppress(OSError):
            self._input.close()
        self._process.wait()

    def _read_log(self) -> None:
        with self._errors:
            self._log.extend(line.strip() for line in self._errors if line.strip())

    def _reason(self) -> str:
        # llama.cpp gives the cause first and its consequences after. Python does the opposite.
        causes = [found[1] for line in self._log if (found := LLAMA_ERROR.match(line))]
        reason = causes[0] if causes else self._log[-1] if self._log else "no reason was given"
        return reason[:300].rstrip(".")
