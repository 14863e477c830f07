"""Search and read on in an attachment or a result that was too long to be sent whole."""

import asyncio
import re
from collections import defaultdict
from typing import Annotated

from pydantic import Field

from tools_app.definition import ToolContext, ToolError, tool

PAGE = 12_000
PASSAGE = 600
MAX_PASSAGES = 12
MAX_WORDS = 8


@tool(side_effects=False)
async def read_document(
    name: str, context: ToolContext, offset: Annotated[int, Field(ge=0)] = 0
) -> str:
    """Read an attachment or a cut result, from an offset in characters."""
    text = await context.documents.text(name)
    if offset >= len(text):
        raise ToolError(f"The offset is past the end: it has {len(text):,} characters.")
    end = offset + PAGE
    rest = f"It goes on at offset {end} of {len(text)}." if end < len(text) else "That is the end."
    return f"{text[offset:end]}\n\n[{rest}]"


@tool(side_effects=False)
async def search_document(
    name: str, words: Annotated[str, Field(max_length=200)], context: ToolContext
) -> str:
    """Find the passages of an attachment or a cut result that hold some words."""
    if not words.split():
        raise ToolError("Give at least one word.")
    return await asyncio.to_thread(_search, await context.documents.text(name), words)


for _reader in (read_document, search_document):
    vars(_reader)["tool"].needs_documents = True


def _search(text: str, words: str) -> str:
    # A rare word says more about a passage than a common one, and the whole phrase most of all.
    scores: dict[int, float] = defaultdict(float)
    for term in dict.fromkeys([words.strip(), *words.split()[:MAX_WORDS]]):
        passages = _passages_with(term, text)
        for passage in passages:
            scores[passage] += 1 / len(passages)
    if not scores:
        return "None of these words is in it."
    best = sorted(sorted(scores, key=lambda passage: -scores[passage])[:MAX_PASSAGES])
    shown = [_quote(text, passage) for passage in best]
    return "\n\n".join([f"The best {len(best)} of {len(scores):,} passages that match:", *shown])


def _passages_with(term: str, text: str) -> list[int]:
    """A slice at a time, because one search of a long text would hold the interpreter."""
    pattern, reach = re.compile(re.escape(term), re.I), PASSAGE + len(term) - 1
    starts = range(0, len(text), PASSAGE)
    return [start for start in starts if pattern.search(text, start, start + reach)]


def _quote(text: str, passage: int) -> str:
    """Widened to whole lines, as long as they are short."""
    low, high = max(0, passage - 200), passage + PASSAGE + 400
    start = text.rfind("\n", low, passage) + 1 or low
    end = text.find("\n", passage + PASSAGE, high)
    return f"[offset {start}]\n{text[start : high if end < 0 else end]}"
