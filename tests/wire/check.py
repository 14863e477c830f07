"""Play scripted model replies to `ask --json` and check the outcome. See README.md."""

import argparse
import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

if not __package__:  # Run as a script.
    sys.path[0] = str(Path(__file__).resolve().parents[2])

from tests.wire.judge import Run, first_problem
from tests.wire.server import playing
from tests.wire.values import Json

DEFAULTS: Json = {"prompt": "What is 6 times 7?", "model": "wire-model", "flags": []}
WARM_UP: Json = DEFAULTS | {"prompt": "Hello.", "replies": [{"stream": ["Hello."]}]}


def run(case: Json, command: list[str], data_dir: Path, timeout: float) -> Run:
    env = {k: v for k, v in os.environ.items() if not k.startswith(("OPENAI_", "AGENTSITE_"))}
    env["AGENTSITE_DATA_DIR"] = str(data_dir)
    for name in ("no_proxy", "NO_PROXY"):
        env[name] = ",".join(filter(None, ["127.0.0.1", env.get(name)]))
    with (
        playing(case) as server,
        subprocess.Popen(
            [*command, "ask", "--json", *case["flags"], case["prompt"]],
            env=env | server.environment(),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            encoding="utf-8",
            errors="replace",
            start_new_session=True,
        ) as process,
    ):
        try:
            stdout, stderr = process.communicate(timeout=timeout)
        except subprocess.TimeoutExpired:
            if sys.platform == "win32":
                process.kill()
            else:
                os.killpg(process.pid, signal.SIGKILL)  # `uv run` has a child of its own.
            return Run(server, None, "", "")
        return Run(server, process.returncode, stdout, stderr)


def load(paths: list[Path]) -> list[Json]:
    files = [
        f for path in paths for f in (sorted(path.glob("*.json")) if path.is_dir() else [path])
    ]
    return [DEFAULTS | json.loads(file.read_bytes()) | {"name": file.stem} for file in files]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="+", type=Path, help="case files, or folders of them")
    parser.add_argument("--command", default="uv run manage.py", help="default: %(default)s")
    parser.add_argument("--jobs", type=int, default=3, help="cases at once (default: 3)")
    parser.add_argument("--timeout", type=float, default=60, help="seconds a case (default: 60)")
    options = parser.parse_args()
    command = shlex.split(options.command)
    if not command or not shutil.which(command[0]):
        parser.error(f"cannot run {options.command!r}")
    try:
        cases = load(options.cases)
    except (OSError, ValueError) as error:
        parser.error(f"cannot load the cases: {error}")
    if not cases:
        parser.error("no cases found")

    failed = 0
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(options.jobs) as pool:
        warm = Path(scratch, "warm")
        run(WARM_UP, command, warm, 3 * options.timeout)

        def check(number: int, case: Json) -> str | None:
            data_dir = Path(scratch, str(number))
            if warm.is_dir():
                shutil.copytree(warm, data_dir)
            return first_problem(case, run(case, command, data_dir, options.timeout))

        for case, problem in zip(cases, pool.map(check, range(len(cases)), cases), strict=True):
            if problem:
                failed += 1
                print(f"FAIL {case['name']}: {problem[:400]}", flush=True)
    print(f"{len(cases) - failed} passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
