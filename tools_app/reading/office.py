"""Word, Excel and their relatives, as Markdown."""

from tools_app.reading.result import Reading, Unreadable
from tools_app.reading.text import UNSUPPORTED


def read(data: bytes, suffix: str) -> Reading:
    import anydoc

    kind = anydoc.format_from_bytes(data) or anydoc.format_from_extension(suffix)
    try:
        return Reading(anydoc.to_markdown_bytes(data, kind))
    except anydoc.EncryptedError:
        raise Unreadable("The file is encrypted. Save a copy without its password.") from None
    except anydoc.ResourceLimitError:
        raise Unreadable("The file unpacks to far more than can be read.") from None
    except anydoc.ConvertError:
        if kind is None:
            raise Unreadable(UNSUPPORTED) from None
        raise Unreadable(f"The file is damaged, or is not really a {kind} file.") from None
