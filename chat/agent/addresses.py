"""The URLs that a tool may visit unasked: those that the user typed or a search returned.

The match is exact. With one character of its own, a model that a page has talked into it could
begin to spell the conversation out to a stranger.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress

from chat.agent.state import State
from chat.agent.status import CallStatus

WORD = re.compile(r"[^\s<>\"`]+")
PUNCTUATION = ".,;:!?'*…。，"


def is_known(state: State, url: object) -> bool:
    return isinstance(url, str) and _plain(url) in map(_plain, _given(state))


def _given(state: State) -> Iterator[str]:
    for turn in [state.turn, *state.earlier]:
        for word in WORD.findall(turn.question.replace("](", " (")):
            if "." in word:
                yield from _readings(word.lstrip("(['*"))
        for call in turn.calls:
            tool = state.tools.get(call.name)
            if tool and tool.lists_urls and call.status == CallStatus.OK:
                with suppress(ValueError, LookupError, TypeError):
                    yield from (str(found["url"]) for found in json.loads(call.result)["results"])


def _readings(word: str) -> Iterator[str]:
    """Punctuation after it may be the sentence's or the address's, and the scheme is optional."""
    for url in {word, word.rstrip(PUNCTUATION), word.rstrip(PUNCTUATION + ")]")}:
        yield from [url] if "://" in url else [url, f"http://{url}"]


def _plain(url: str) -> str:
    """Without the fragment, which is never sent, or a last slash."""
    url = url.strip() if "://" in url else f"https://{url.strip()}"
    return url.partition("#")[0].removesuffix("/")
