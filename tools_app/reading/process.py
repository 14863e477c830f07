"""Each file is read by a process of its own.

Parsers hold the GIL, can crash on a bad file and, in PDFium's case, are not thread-safe.
"""

import asyncio
import json
import os
import subprocess
import sys
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import PurePath

from tools_app.reading.result import MAX_BYTES, MAX_SECONDS, Reading, Unreadable

AT_ONCE = 2
MAX_WAIT = 60
# What an interpreter may need in order to start. The rest of the environment holds secrets.
_INHERITED = ("SYSTEMROOT", "LD_LIBRARY_PATH", "PYTHONHOME")

_slots = ThreadPoolExecutor(AT_ONCE, thread_name_prefix="reading")


def read(name: str, data: bytes) -> Reading:
    """Raise Unreadable, or return the text or image. Any thread may call this; it blocks."""
    reading = _submit(data, suffix=PurePath(name).suffix.lower())
    try:
        return reading.result(MAX_WAIT)
    except TimeoutError:
        if reading.cancel():
            raise Unreadable("Too many files are being read just now. Try again soon.") from None
        return reading.result()


async def read_download(data: bytes, url: str, content_type: str, charset: str) -> Reading:
    """Read what a web server sent. Unlike an attachment, HTML is reduced to its main text."""
    page = content_type in ("text/html", "application/xhtml+xml")
    suffix = ".pdf" if content_type == "application/pdf" else ""
    reading = _submit(data, suffix=suffix, charset=charset, page_url=url if page else "")
    return await asyncio.wrap_future(reading)


def _submit(data: bytes, **job: str) -> Future[Reading]:
    if len(data) > MAX_BYTES:
        raise Unreadable(f"The file is larger than the limit of {MAX_BYTES // 10**6} MB.")
    if not data:
        raise Unreadable("The file is empty.")
    return _slots.submit(_run, job, data)


def _run(job: dict[str, str], data: bytes) -> Reading:
    environment = {name: os.environ[name] for name in _INHERITED if name in os.environ}
    try:
        child = subprocess.run(
            [sys.executable, "-P", "-m", "tools_app.reading.child"],
            input=json.dumps(job).encode() + b"\n" + data,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=environment | {"PYTHONPATH": os.pathsep.join(sys.path)},
            timeout=MAX_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise Unreadable(
            f"Reading the file took more than {MAX_SECONDS:g} seconds. Try a smaller part of it."
        ) from None
    if child.returncode:
        raise Unreadable("The file is damaged or needs too much memory: its reader crashed.")
    head, _, text = child.stdout.partition(b"\n")
    fields = json.loads(head)
    if "error" in fields:
        raise Unreadable(fields["error"])
    return Reading(text.decode(), **fields)
