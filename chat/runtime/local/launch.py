"""One attempt to get the weights and serve them, on a thread of its own."""

import secrets
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import asdict
from typing import Any

from chat.runtime.local import catalog
from chat.runtime.local.catalog import Weights
from chat.runtime.local.child import Child, JobError
from chat.runtime.local.types import Endpoint, LocalModelError, Progress

FALLBACK = "The default model, Qwen3.5-4B, could not be downloaded, so using SmolLM2."
STAGES = {
    "wait": "Waiting for another process to download {name}",
    "download": "Downloading {name} ({gigabytes} GB)",
    "convert": "Converting {name}",
}


class Launch:
    """`endpoint` resolves once the server listens. `over` is set when it fails or the server ends.

    No caller owns the work, so one that gives up takes nothing from the others.
    """

    def __init__(self, weights: Weights, *, may_fall_back: bool, fell_back: bool) -> None:
        self.weights, self.fell_back = weights, fell_back
        self.over = False
        self.endpoint: Future[Endpoint] = Future()
        self.endpoint.set_running_or_notify_cancel()  # From here on it cannot be cancelled.
        self._may_fall_back = may_fall_back
        self._child: Child | None = None
        self._lock = threading.Lock()
        self._say(f"Preparing {weights.name}")
        threading.Thread(target=self._run, name="local-model", daemon=True).start()

    def stop(self) -> None:
        with self._lock:
            self.over = True
        if self._child:
            self._child.stop()

    def _say(self, text: str, fraction: float | None = None) -> None:
        self.progress = Progress(f"{FALLBACK} {text}…" if self.fell_back else f"{text}…", fraction)

    def _run(self) -> None:
        failure: Exception = LocalModelError("The local model ended before it was ready.")
        try:
            self._obtain()
            self._serve()
        except OSError as error:
            failure = LocalModelError(f"The local model could not start: {error}.")
        except Exception as error:
            failure = error
        if self.over:
            failure = LocalModelError("The local model was shut down. Send the message again.")
        self.over = True
        if not self.endpoint.done():
            self.endpoint.set_exception(failure)

    def _job(self, job: str, **arguments: Any) -> Iterator[dict[str, Any]]:
        with self._lock:
            if self.over:
                raise LocalModelError
            self._child = Child(job, arguments, network=job == "fetch")
        return self._child.events()

    def _obtain(self) -> None:
        if not self.weights.source or self.weights.file.exists():
            return
        self._check_machine()
        try:
            self._fetch()
        except LocalModelError:
            if not self._may_fall_back or self.over:
                raise
            self.weights, self.fell_back = catalog.smollm2(), True
            self._fetch()
            with suppress(OSError):  # A read-only cache can still be served from.
                catalog.fallback_marker().touch()

    def _check_machine(self) -> None:
        """Learn that the server cannot run here before gigabytes are downloaded for it."""
        try:
            list(self._job("check"))
        except JobError as error:
            raise cannot_start(error) from error

    def _fetch(self) -> None:
        name, file, source = self.weights.name, self.weights.file, self.weights.source
        if not source or file.exists():
            return
        self._say(f"Preparing {name}")
        try:
            for event in self._job("fetch", file=file, source=asdict(source)):
                text = STAGES[event["stage"]].format(name=name, gigabytes=source.gigabytes)
                self._say(text, event["fraction"])
        except JobError as error:
            what = f"Neither Qwen nor {name} could" if self.fell_back else f"{name} could not"
            raise LocalModelError(
                f"{what} be downloaded ({error}). Check the network and the free space in "
                f"{file.parent}, then try again, or set OPENAI_API_KEY to use a provider."
            ) from error

    def _serve(self) -> None:
        weights, key = self.weights, secrets.token_urlsafe(32)
        self._say(f"Loading {weights.name}")
        events = self._job(
            "serve",
            file=weights.file,
            name=weights.name,
            key=key,
            template=weights.template,
            temperature=weights.temperature,
        )
        try:
            for event in events:  # One event, and then nothing until the server ends.
                self.endpoint.set_result(Endpoint(f"{event['address']}/v1", key, weights.name))
        except JobError as error:
            raise cannot_start(error, weights) from error


def cannot_start(error: JobError, weights: Weights | None = None) -> LocalModelError:
    if "libgomp" in str(error):
        advice = "Install OpenMP (libgomp1 on Debian and Ubuntu, libgomp on Fedora)"
    elif weights and weights.source:
        advice = f"Free some memory, or delete {weights.file} to download it again"
    elif weights:
        advice = f"Check that {weights.file} is a whole GGUF file that fits in memory"
    else:
        advice = "Reinstall xllamacpp"
    return LocalModelError(
        f"The local model could not start ({error}). {advice}, "
        "or set OPENAI_API_KEY to use a provider."
    )
