"""A model on this machine, for when no provider is configured. See docs/local-model.md."""

from chat.runtime.local.model import LocalModel
from chat.runtime.local.types import Endpoint, LocalModelError, Progress

__all__ = ["Endpoint", "LocalModel", "LocalModelError", "Progress"]
