"""What reading a file gives, and its limits."""

from dataclasses import dataclass

MAX_BYTES = 20_000_000
MAX_CHARACTERS = 20_000_000
MAX_SECONDS = 20
MAX_MEMORY = 1_000_000_000

UNSUPPORTED = (
    "This kind of file is not supported. Text, code, CSV, JSON, PDF, Word, Excel and images are."
)
ENCRYPTED = "The file is encrypted. Save a copy without its password."
OUT_OF_MEMORY = "The file needs too much memory to read. Try a smaller part of it."


class Unreadable(Exception):
    """The message is for the person who gave the file: it names the cause, but not the file."""


@dataclass(frozen=True)
class Reading:
    text: str  # For an image, the base64 to send.
    image_type: str = ""
    note: str = ""  # What was assumed or left out.
