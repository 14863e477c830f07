"""Put a model's GGUF file in the cache. It appears under its name only when whole."""

import io
import os
import shutil
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import huggingface_hub as hub
from filelock import FileLock
from huggingface_hub.errors import HfHubHTTPError
from tqdm import tqdm

from chat.runtime.local.catalog import Source
from chat.runtime.local.jobs import announce, arguments
from chat.runtime.local.jobs.convert import convert


class Bar(tqdm):  # type: ignore[misc]
    """A progress bar that announces instead of drawing."""

    furthest = 0.0  # A Xet download keeps two bars, for bytes received and bytes written.

    def __init__(self, **options: Any) -> None:
        super().__init__(**options | {"file": io.StringIO()})

    def display(self, *args: Any, **kwargs: Any) -> None:
        if self.total and self.total > 0:
            Bar.furthest = max(Bar.furthest, min(self.n / self.total, 1))
            announce(stage="download", fraction=Bar.furthest)


def download(source: Source, name: str, work: Path, bar: type[Bar] | None = None) -> Path:
    """Use the shared Hugging Face cache if it has the file, but leave nothing in it."""
    cached = hub.try_to_load_from_cache(source.repo, name, revision=source.revision)
    if isinstance(cached, str):
        return Path(cached)
    if not (work / name).exists():
        # With no network this fails at once, where the download would retry for half a minute.
        with suppress(HfHubHTTPError):
            hub.get_hf_file_metadata(hub.hf_hub_url(source.repo, name, revision=source.revision))
        hub.hf_hub_download(
            source.repo, name, revision=source.revision, local_dir=work, tqdm_class=bar
        )
    return work / name


def build(source: Source, work: Path) -> Path:
    """Return a whole GGUF file inside `work`."""
    if source.gguf:
        found = download(source, source.gguf, work, Bar)
        return found if found.parent == work else Path(shutil.copyfile(found, work / "copy"))
    config = download(source, "config.json", work)
    tokenizer = download(source, "tokenizer.json", work)
    tensors = download(source, "model.safetensors", work, Bar)
    for fraction in convert(config, tokenizer, tensors, work / "converted"):
        announce(stage="convert", fraction=fraction)
    return work / "converted"


def fetch(file: Path, source: Source) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(file.with_suffix(".lock"))
    try:
        lock.acquire(blocking=False)
    except TimeoutError:
        announce(stage="wait", fraction=None)
        lock.acquire()
    # The lock goes with this process, however it ends.
    if file.exists():
        return
    work = file.with_suffix(".partial")
    work.mkdir(exist_ok=True)
    for abandoned in work.rglob("*.incomplete"):  # The hub's client never resumes these.
        abandoned.unlink()
    whole = build(source, work)
    with whole.open("r+b") as opened:
        os.fsync(opened.fileno())
    whole.replace(file)
    shutil.rmtree(work, ignore_errors=True)


def explain(error: BaseException) -> str:
    """The hub's own messages run to paragraphs, and can hold signed addresses."""
    if isinstance(error, HfHubHTTPError):
        return f"Hugging Face answered {error.response.status_code}"
    if isinstance(error.__cause__, HfHubHTTPError):
        return explain(error.__cause__)
    return str(error).strip().partition("\n")[0] or type(error).__name__


if __name__ == "__main__":
    given = arguments()
    try:
        fetch(Path(given["file"]), Source(**given["source"]))
    except Exception as error:
        sys.exit(explain(error))
