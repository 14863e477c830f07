"""Short forms of texts and sizes, for findings and traces."""


def one_line(text: str, length: int = 200) -> str:
    """It reads only the start, however long the text is."""
    line = " ".join(text[: length * 4].split())
    return line if len(line) <= length and len(text) <= length * 4 else f"{line[: length - 1]}…"


def size(count: int) -> str:
    if count < 1024:
        return f"{count} B"
    return f"{count / 1024:,.{1 if count < 10 * 1024 else 0}f} KB"
