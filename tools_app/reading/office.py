"""Word, Excel and their relatives: documents as Markdown, workbooks as CSV."""

import io
import zipfile
import zlib

from tools_app.reading import sheets
from tools_app.reading.result import ENCRYPTED, UNSUPPORTED, Reading, Unreadable

MAX_UNPACKED = 400_000_000
_TOO_MUCH = "The file unpacks to far more than can be read, as a zip bomb does."
# Office wraps a docx or xlsx that has a password in its older container, under this name.
_LOCKED = "EncryptedPackage".encode("utf-16-le")
_BAD_ZIP = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError)


def read(data: bytes, suffix: str) -> Reading:
    import anydoc
    import python_calamine

    if _LOCKED in data and not data.startswith(b"PK"):
        raise Unreadable(ENCRYPTED)
    kind = anydoc.format_from_bytes(data) or anydoc.format_from_extension(suffix)
    if kind in (None, "csv", "pdf"):
        raise Unreadable(UNSUPPORTED)
    try:
        _check_size(data)
        # Not anydoc, which rounds a workbook's numbers as they are shown and drops hidden rows.
        if kind in ("xlsx", "ods"):
            return sheets.read(data)
        return Reading(anydoc.to_markdown_bytes(data, kind))
    except (anydoc.EncryptedError, python_calamine.PasswordError):
        raise Unreadable(ENCRYPTED) from None
    except anydoc.ResourceLimitError:
        raise Unreadable(_TOO_MUCH) from None
    except (anydoc.ConvertError, python_calamine.CalamineError, *_BAD_ZIP):
        raise Unreadable(f"The file is damaged, or is not really in the {kind} format.") from None


def _check_size(data: bytes) -> None:
    """An archive that lies about its size meets the limits on memory and time instead."""
    if data.startswith(b"PK"):
        parts = zipfile.ZipFile(io.BytesIO(data)).infolist()
        if sum(part.file_size for part in parts) > MAX_UNPACKED:
            raise Unreadable(_TOO_MUCH)
