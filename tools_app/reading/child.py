"""The process that reads one file. In and out go a line of JSON, then the content."""

import contextlib
import faulthandler
import json
import sys

from tools_app.reading.formats import convert
from tools_app.reading.result import MAX_MEMORY, MAX_SECONDS, OUT_OF_MEMORY, Unreadable


def main() -> None:
    _limit_myself()
    job = json.loads(sys.stdin.buffer.readline())
    try:
        reading = convert(sys.stdin.buffer.read(), **job)
        head, text = {"image_type": reading.image_type, "note": reading.note}, reading.text
    except Unreadable as error:
        head, text = {"error": str(error)}, ""
    except MemoryError:
        head, text = {"error": OUT_OF_MEMORY}, ""
    sys.stdout.buffer.write(json.dumps(head).encode() + b"\n" + text.encode(errors="replace"))


def _limit_myself() -> None:
    # The parent's time-out comes first. This one is for when the parent has been killed.
    faulthandler.dump_traceback_later(MAX_SECONDS + 1, exit=True)
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with contextlib.suppress(ValueError):  # A lower limit is in force, or macOS refuses.
            resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY, MAX_MEMORY))


if __name__ == "__main__":
    main()
