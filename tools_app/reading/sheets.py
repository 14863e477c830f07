"""A workbook's stored values as CSV, which both a model and its code can read."""

import csv
import io
import re
import zipfile
from typing import TYPE_CHECKING

from tools_app.reading.result import Reading

if TYPE_CHECKING:
    from python_calamine import CalamineSheet

# A program that writes a workbook leaves its formulas for Excel to work out. A formula whose
# result is the empty string looks the same, but for its cell's type.
_NO_RESULT = re.compile(
    rb'<c (?![^<>]*t="str")[^<>]*><f\b[^<>]*(?:/>|>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>'
)


def read(data: bytes) -> Reading:
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    book = CalamineWorkbook.from_filelike(io.BytesIO(data))
    tables = {}
    for sheet in book.sheets_metadata:
        if sheet.typ == SheetTypeEnum.WorkSheet and (
            table := _as_csv(book.get_sheet_by_name(sheet.name, load_merged_cells=False))
        ):
            tables[sheet.name + " (hidden)" * (sheet.visible != SheetVisibleEnum.Visible)] = table
    note = "Read as CSV: stored values without their formats, hidden cells included."
    if count := _formulas_without_result(data):
        note += f" Formulas never calculated, and so blank: {count:,}. Save it in Excel first."
    if len(tables) == 1:
        [(name, table)] = tables.items()
        return Reading(table, note=f"Sheet: {name}. {note}")
    return Reading("\n".join(f"[Sheet: {n}]\n{table}" for n, table in tables.items()), note=note)


def _as_csv(sheet: "CalamineSheet") -> str:
    from python_calamine import CellError

    def written(cell: object) -> object:
        if isinstance(cell, float):  # Excel keeps 15 digits; the rest is the noise of binary.
            return int(cell) if cell.is_integer() and abs(cell) < 2**53 else f"{cell:.15g}"
        return cell.value if isinstance(cell, CellError) else cell

    rows = sheet.to_python(preserve_errors=True)
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows(map(written, r) for r in rows)
    return text.getvalue()


def _formulas_without_result(data: bytes) -> int:
    if not data.startswith(b"PK"):
        return 0
    archive = zipfile.ZipFile(io.BytesIO(data))
    names = (name for name in archive.namelist() if name.startswith("xl/worksheets/"))
    return sum(1 for name in names for _ in _NO_RESULT.finditer(archive.read(name)))
