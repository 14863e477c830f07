import re
import subprocess
import sys

import pytest

from tests.chaos.run import missing
from tests.support.processes import ROOT

pytestmark = pytest.mark.chaos


@pytest.mark.parametrize(
    "flags", ["--faults 6", "--faults 4 --sqlite"], ids=["cluster", "one process"]
)
def test_nothing_is_lost_or_repeated(flags):
    if reason := missing("--sqlite" in flags):
        pytest.skip(reason)
    command = [sys.executable, "-m", "tests.chaos.run", "--turns", "30", "--people", "6"]

    done = subprocess.run([*command, *flags.split()], cwd=ROOT, capture_output=True, text=True)

    print(done.stdout, done.stderr)
    assert done.returncode == 0
    assert re.search("^recoveries: [1-9]", done.stdout, re.MULTILINE), "No fault hit a turn."
