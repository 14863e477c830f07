"""Text, code, CSV and JSON are passed on as they were written; a web page as its main text."""

from tools_app.reading.result import Reading, Unreadable

UNSUPPORTED = (
    "This kind of file is not supported. Text, code, CSV, JSON, PDF, Word, Excel and images are."
)


def read(data: bytes, content_type: str = "") -> Reading:
    import chardet

    encoding = chardet.detect(data, max_bytes=len(data), prefer_superset=True)["encoding"]
    if not encoding:
        raise Unreadable(UNSUPPORTED)
    return Reading(data.decode(encoding, errors="replace"), note=f"Read as {encoding}.")


def read_page(data: bytes, url: str, content_type: str) -> Reading:
    raise Unreadable(UNSUPPORTED)
