"""Choose a reader by a file's content. This runs in the child, which loads only what it needs."""

import re

from tools_app.reading import images, office, pdf, text
from tools_app.reading.result import MAX_CHARACTERS, Reading, Unreadable

_IMAGE = re.compile(rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF....WEBP|II\*\0|MM\0\*|BM....\0{4}", re.S)
_OFFICE = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"{\\rtf")


def convert(data: bytes, suffix: str, charset: str = "", page_url: str = "") -> Reading:
    reading = _convert(data, suffix, charset, page_url)
    if len(reading.text) > MAX_CHARACTERS:
        raise Unreadable(f"The file holds more than {MAX_CHARACTERS:,} characters of text.")
    if not reading.text.strip():
        raise Unreadable("The file has no text in it.")
    return reading


def _convert(data: bytes, suffix: str, charset: str, page_url: str) -> Reading:
    # Content comes before the name, which is often wrong: many an .xls is really CSV or HTML.
    if data.startswith(b"%PDF-"):
        return pdf.read(data)
    if data.startswith(_OFFICE):
        return office.read(data, suffix)
    if _IMAGE.match(data) or suffix in images.SUFFIXES:
        return images.read(data)
    if page_url:
        return text.read_page(data, charset, page_url)
    if suffix == ".pdf":
        return pdf.read(data)
    if suffix in (".docx", ".xlsx", ".pptx"):
        return office.read(data, suffix)
    return text.read(data, charset)
