"""The models on offer, and where their files are kept."""

from dataclasses import dataclass
from pathlib import Path

import platformdirs

from chat.runtime.local.types import LocalModelError


@dataclass(frozen=True)
class Source:
    """Weights on Hugging Face, at a fixed commit."""

    repo: str
    revision: str
    gigabytes: float
    gguf: str | None  # None if the repository has only safetensors, which are converted.


@dataclass(frozen=True)
class Weights:
    name: str
    file: Path
    source: Source | None = None
    template: Path | None = None  # None uses the chat template inside the file.
    temperature: float | None = None


def cache_folder() -> Path:
    return platformdirs.user_cache_path("agentsite", appauthor=False) / "models"


def qwen() -> Weights:
    gguf = "Qwen3.5-4B-Q4_K_M.gguf"
    revision = "e87f176479d0855a907a41277aca2f8ee7a09523"
    source = Source("unsloth/Qwen3.5-4B-GGUF", revision, 2.7, gguf)
    return Weights("Qwen3.5-4B", cache_folder() / gguf, source)


def smollm2() -> Weights:
    revision = "31b70e2e869a7173562077fd711b654946d38674"
    return Weights(
        "SmolLM2-1.7B",
        cache_folder() / "SmolLM2-1.7B-Instruct-Q4_0.gguf",
        Source("HuggingFaceTB/SmolLM2-1.7B-Instruct", revision, 3.4, gguf=None),
        template=Path(__file__).with_name("smollm2.jinja"),
        # So small a model writes its calls best with no sampling.
        temperature=0,
    )


def fallback_marker() -> Path:
    """Exists once SmolLM2 has stood in for the default, so that later starts do not wait on it."""
    return cache_folder() / "use-smollm2"


def named(choice: str) -> Weights:
    """The weights that `AGENTSITE_MODEL=local:CHOICE` asks for."""
    if choice.lower() == "smollm2":
        return smollm2()
    if not choice.lower().endswith(".gguf"):
        raise LocalModelError(
            f"There is no local model called {choice!r}. Set AGENTSITE_MODEL to local:smollm2 "
            "or local:FILE.gguf, or leave it unset."
        )
    try:
        file = Path(choice).expanduser().absolute()
        file.stat()
    except (OSError, RuntimeError, ValueError) as error:
        raise LocalModelError(
            f"The model file {choice} was not found. Correct the path in AGENTSITE_MODEL."
        ) from error
    return Weights(file.stem, file)
