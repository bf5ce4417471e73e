"""A sheet of an Excel workbook."""

import io
import re
import zipfile
from functools import partial

import pandas as pd

from graftrec.io.sources import layout
from graftrec.io.sources.layout import TableSelector
from graftrec.io.table import Origin, Table, need_room
from graftrec.messages import GraftrecError

_BYTES_A_CELL = 64
_EXACT_BELOW = 1e15
"""Excel keeps 15 digits of a number."""


def parse_workbook(raw: bytes, name: str, selector: str | None, wanted: TableSelector) -> Table:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    _check_size(zipfile.ZipFile(io.BytesIO(raw)), name)
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(raw))
        names = book.sheet_names
        read = partial(book.get_sheet_by_name, load_merged_cells=False)
        if selector is None and len(names) > 1:
            shown = (x.name for x in book.sheets_metadata if x.visible == SheetVisibleEnum.Visible)
            widths = {x: read(x).width for x in shown}
            # Notes and cover pages have one column.
            names = [x for x in widths if widths[x] > 1] or [x for x in widths if widths[x]]
        sheet = wanted.choose(names, selector, name, "sheet")
        cells = read(sheet).to_python(skip_empty_area=False)
    except CalamineError as error:
        raise GraftrecError(f"cannot read {name} as a workbook: {error}") from error
    name = f"{name}#{sheet}" if len(book.sheet_names) > 1 else name
    rows = [list(map(_text, row)) for row in cells]
    if not any(map(layout.filled, rows[: layout.SAMPLE_ROWS])):
        return Table(name, pd.DataFrame())
    start = layout.first_table_row(rows[: layout.SAMPLE_ROWS])
    frame = pd.DataFrame(rows[start:], pd.RangeIndex(start + 1, len(rows) + 1), dtype="str")
    return layout.laid_out(name, frame, rows[:start], Origin(), wanted)


def _check_size(archive: zipfile.ZipFile, name: str) -> None:
    """A sheet is read as one rectangle, and a stray cell in its far corner makes that vast."""
    need_room(2 * sum(each.file_size for each in archive.infolist()), name)
    for member in archive.namelist():
        if member.endswith(".xml"):
            text = archive.read(member)
            letters = max(re.findall(rb' r="([A-Z]{2,3})\d', text), key=_column_number, default=b"")
            rows = max(
                map(int, re.findall(rb' r="[A-Z]{0,3}(\d{4,})"', text) if letters else ()),
                default=0,
            )
            need_room(rows * _column_number(letters) * _BYTES_A_CELL, f"{name} up to its last cell")


def _column_number(letters: bytes) -> int:
    return sum((letter - ord("A") + 1) * 26**at for at, letter in enumerate(reversed(letters)))


def _text(cell: object) -> str:
    if not isinstance(cell, float):
        return str(cell)
    # As Excel shows it, which is how a rounded id is known.
    return f"{cell:.14E}" if abs(cell) >= _EXACT_BELOW else str(cell).removesuffix(".0")
