"""The local model as the rest of the program sees it."""

import asyncio
import threading
from collections.abc import Callable

from chat.runtime.local import catalog
from chat.runtime.local.catalog import Weights
from chat.runtime.local.launch import FALLBACK, Launch
from chat.runtime.local.types import Endpoint, Progress

REPORT_SECONDS = 0.25


class LocalModel:
    """`choice` is "" for the default, "smollm2", or the path of a .gguf file.

    Nothing is downloaded or started before `ready`. Any thread or event loop may share one.
    """

    def __init__(self, choice: str) -> None:
        self._chosen = catalog.named(choice) if choice else None
        self._launch: Launch | None = None
        self._lock = threading.Lock()

    def notice(self) -> str:
        """Say which model answers, and what the first message will download."""
        weights, fell_back = self._plan()
        sentences = [FALLBACK if fell_back else f"Answers come from {weights.name}, run locally."]
        if weights.source and not weights.file.exists():
            size = f"{weights.source.gigabytes} GB"
            sentences.append(f"The first message downloads it from Hugging Face ({size}).")
        return " ".join(sentences)

    async def ready(self, report: Callable[[Progress], None]) -> Endpoint:
        """Return the running server, starting it if need be. Raises LocalModelError.

        `report` is called in the caller's own task. Cancelling leaves the download going.
        """
        launch = self._current_launch()
        if launch.endpoint.done():
            return launch.endpoint.result()
        endpoint, reported = asyncio.wrap_future(launch.endpoint), None
        try:
            while not endpoint.done():
                if (latest := launch.progress) != reported:
                    report(reported := latest)
                await asyncio.wait([endpoint], timeout=REPORT_SECONDS)
            return endpoint.result()
        finally:
            endpoint.cancel()

    def close(self) -> None:
        """End the server or the download. A later `ready` starts afresh."""
        if launch := self._launch:
            launch.stop()

    def _plan(self) -> tuple[Weights, bool]:
        """The weights to use, and whether they stand in for the default."""
        if (launch := self._launch) and not launch.over:
            return launch.weights, launch.fell_back
        if self._chosen:
            return self._chosen, False
        default, fallback = catalog.qwen(), catalog.smollm2()
        settled = catalog.fallback_marker().exists() and fallback.file.exists()
        return (fallback, True) if settled and not default.file.exists() else (default, False)

    def _current_launch(self) -> Launch:
        with self._lock:
            if not self._launch or self._launch.over:
                weights, fell_back = self._plan()
                self._launch = Launch(weights, may_fall_back=not self._chosen, fell_back=fell_back)
            return self._launch
