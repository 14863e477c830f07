"""Small sample files, as bytes."""

import io
import struct
import zipfile
from xml.sax.saxutils import escape, quoteattr

from PIL import Image

_SCHEMAS = "http://schemas.openxmlformats.org"
_LINKS = f"{_SCHEMAS}/officeDocument/2006/relationships"


def pdf(*pages, encrypted=False):
    """A page for each text. One that is None holds only a picture, like a scan."""
    font = "<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>"
    kids = " ".join(f"{3 + 2 * index} 0 R" for index in range(len(pages)))
    objects = ["<</Type/Catalog/Pages 2 0 R>>", f"<</Type/Pages/Count {len(pages)}/Kids[{kids}]>>"]
    for text in pages:
        if text is None:
            drawing = "500 0 0 700 50 50 cm BI /W 1 /H 1 /BPC 8 /CS /G ID x EI"
        else:
            lines = " ".join(f"<{line.encode('ascii').hex()}> '" for line in text.splitlines())
            drawing = f"BT /F 12 Tf 14 TL 50 750 Td {lines} ET"
        objects += [
            f"<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Resources{font}"
            f"/Contents {len(objects) + 2} 0 R>>",
            f"<</Length {len(drawing)}>>\nstream\n{drawing}\nendstream",
        ]
    body, table = "%PDF-1.4\n", "0000000000 65535 f \n"
    for number, content in enumerate(objects, 1):
        table += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{content}\nendobj\n"
    lock = f"/Encrypt<</Filter/Standard/V 1/R 2/P -4/O<{'1' * 64}>/U<{'2' * 64}>>>/ID[<00><00>]"
    size = len(objects) + 1
    trailer = f"trailer\n<</Size {size}/Root 1 0 R{lock * encrypted}>>"
    return f"{body}xref\n0 {size}\n{table}{trailer}\nstartxref\n{len(body)}\n%%EOF\n".encode()


def docx(*blocks):
    """A paragraph for each string, and a table for each list of rows."""

    def block(item):
        if isinstance(item, str):
            return f"<w:p><w:r><w:t>{escape(item)}</w:t></w:r></w:p>"
        rows = ("".join(f"<w:tc>{block(cell)}</w:tc>" for cell in row) for row in item)
        return "<w:tbl>" + "".join(f"<w:tr>{row}</w:tr>" for row in rows) + "</w:tbl>"

    body = "".join(map(block, blocks))
    namespace = f'xmlns:w="{_SCHEMAS}/wordprocessingml/2006/main"'
    document = f"<w:document {namespace}><w:body>{body}</w:body></w:document>"
    return _package(
        "word/document.xml", "wordprocessingml.document", {"word/document.xml": document}
    )


def xlsx(**sheets):
    """xlsx(Sales=[["city", "sold"], ["Rome", 3]])"""
    namespace = f'xmlns="{_SCHEMAS}/spreadsheetml/2006/main" xmlns:r="{_LINKS}"'
    parts, names, links = {}, "", []
    for number, (name, rows) in enumerate(sheets.items(), 1):
        data = "".join(_row(index, row) for index, row in enumerate(rows, 1))
        sheet = f"<worksheet {namespace}><sheetData>{data}</sheetData></worksheet>"
        parts[f"xl/worksheets/sheet{number}.xml"] = sheet
        names += f'<sheet name={quoteattr(name)} sheetId="{number}" r:id="r{number}"/>'
        links.append(("worksheet", f"worksheets/sheet{number}.xml"))
    parts["xl/workbook.xml"] = f"<workbook {namespace}><sheets>{names}</sheets></workbook>"
    parts["xl/_rels/workbook.xml.rels"] = _relationships(*links)
    return _package("xl/workbook.xml", "spreadsheetml.sheet", parts)


def encrypted_office():
    """The compound file in which Office wraps a docx or xlsx that has a password."""
    free, end = 0xFFFFFFFF, 0xFFFFFFFE

    def entry(name, kind, right=free, child=free):
        name = f"{name}\0".encode("utf-16-le")
        return struct.pack("<64sHBB3I36xIQ", name, len(name), kind, 1, free, right, child, end, 0)

    fields = (62, 3, 0xFFFE, 9, 6, 0, 1, 1, 0, 4096, end, 0, end, 0, 0)
    header = bytes.fromhex("d0cf11e0a1b11ae1") + struct.pack("<16x5H6x10I", *fields)
    table = struct.pack("<2I", 0xFFFFFFFD, end)
    entries = entry("Root Entry", 5, child=1) + entry("EncryptionInfo", 2, right=2)
    entries += entry("EncryptedPackage", 2) + entry("", 0)
    return header.ljust(512, b"\xff") + table.ljust(512, b"\xff") + entries


def image(size=(40, 20), kind="PNG", colour="red", mode="RGB", **options):
    Image.new(mode, size, colour).save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


def archive(parts):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as zipped:
        for name, content in parts.items():
            zipped.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)  # No date.
    return file.getvalue()


def _letters(column):
    return (_letters(column // 26 - 1) if column >= 26 else "") + chr(ord("A") + column % 26)


def _row(number, values):
    def cell(column, value):
        place = f"{_letters(column)}{number}"
        if isinstance(value, str):
            return f'<c r="{place}" t="inlineStr"><is><t>{escape(value)}</t></is></c>'
        return "" if value is None else f'<c r="{place}"><v>{value}</v></c>'

    return f'<row r="{number}">{"".join(cell(*pair) for pair in enumerate(values))}</row>'


def _package(main, kind, parts):
    types = (
        f'<Types xmlns="{_SCHEMAS}/package/2006/content-types"><Override PartName="/{main}" '
        f'ContentType="application/vnd.openxmlformats-officedocument.{kind}.main+xml"/></Types>'
    )
    links = _relationships(("officeDocument", main))
    return archive({"[Content_Types].xml": types, "_rels/.rels": links, **parts})


def _relationships(*links):
    items = "".join(
        f'<Relationship Id="r{number}" Type="{_LINKS}/{kind}" Target="{target}"/>'
        for number, (kind, target) in enumerate(links, 1)
    )
    return f'<Relationships xmlns="{_SCHEMAS}/package/2006/relationships">{items}</Relationships>'
