"""The hook through which the tool page learns about calls, which only the chat knows of."""

from collections.abc import Mapping
from typing import Protocol

from django.http import HttpRequest

from tools_app.policy import Offer


class Calls(Protocol):
    """Everyone's calls of one tool. Numbers only, because any admin of tools sees them."""

    count: int
    failed: int
    denied: int
    result_tokens: int

    @property
    def failure_rate(self) -> float | None: ...
    @property
    def p50(self) -> float | None: ...
    @property
    def p95(self) -> float | None: ...


class Source(Protocol):
    ranges: Mapping[str, str]  # The label of each `span`.
    default_range: str

    def calls(self, span: str) -> Mapping[str, Calls]:
        """By tool. One that was not called is left out."""

    def failing_url(self, request: HttpRequest, name: str, span: str) -> str:
        """Where the turns are in which it failed, or "" for someone who may not read them."""

    def schema(self, offer: Offer) -> object:
        """As JSON data, the way that a request carries it."""

    def schema_tokens(self, offer: Offer) -> int: ...


source: Source  # Set when Django starts.
