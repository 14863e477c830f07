"""The text layer of a PDF, page by page."""

from itertools import groupby

from tools_app.reading.result import ENCRYPTED, Reading, Unreadable


def read(data: bytes) -> Reading:
    pages = _pages(data)
    blank = [number for number, text in enumerate(pages, 1) if not text]
    if len(blank) == len(pages):
        raise Unreadable(
            "The PDF has no text, so it is probably scanned. "
            "Run text recognition (OCR) on it, or attach its pages as images."
        )
    text = "\n\n".join(f"[Page {n}]\n{text or '[No text]'}" for n, text in enumerate(pages, 1))
    if not blank:
        return Reading(text)
    which = f"page{'s' * (len(blank) > 1)} {_ranges(blank)}"
    return Reading(text, note=f"No text on {which} of {len(pages)}: scanned or blank.")


def _pages(data: bytes) -> list[str]:
    import pypdfium2
    from pypdfium2.raw import FPDF_ERR_PASSWORD, FPDF_ERR_SECURITY

    pages = []
    try:
        with pypdfium2.PdfDocument(data) as document:
            for page in document:
                text = page.get_textpage().get_text_bounded()
                # PDFium marks a hyphen at the end of a line with a control character.
                pages.append(text.replace("\r\n", "\n").replace("\x02", "-").strip())
                page.close()
    except pypdfium2.PdfiumError as error:
        if error.err_code in (FPDF_ERR_PASSWORD, FPDF_ERR_SECURITY):
            raise Unreadable(ENCRYPTED) from None
        raise Unreadable("The PDF is damaged, or is not really a PDF.") from None
    return pages


def _ranges(numbers: list[int], most: int = 20) -> str:
    runs = [[n for _, n in run] for _, run in groupby(enumerate(numbers), lambda p: p[1] - p[0])]
    spans = [f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs[:most]]
    return ", ".join(spans) + (" and others" if runs[most:] else "")
