"""Read tables as people save them, in CSV or xlsx, and write CSV that is safe to open in a spreadsheet."""

import csv
import io
import re
import zipfile
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

MAX_SIZE = 64 * 2**20
MAX_UNPACKED_SIZE = 256 * 2**20
MAX_ROWS = 250_000
SHEET_ROWS = 2**20  # a spreadsheet can pad a table with blank rows up to its own limit
MAX_ROW_LENGTH = 100_000
MAX_COLUMNS = 200
HEADER_WITHIN = 50  # rows from the top

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "\n")
TOTAL = re.compile(r"(grand |sub-?)?totals?:?", re.IGNORECASE)
END = "\0"  # appended to mark the end of a CSV file; input that contains it is refused

Rows = Iterator[tuple[int, Sequence[str]]]


class TableError(ValueError):
    """The file can't be read. The message is for whoever saved it."""


class _Lost(str):
    """A cell that the spreadsheet converted, such as to a date. Holds a description for the error message."""


@dataclass
class _Table:
    """One way to read a file: a sheet, or a choice of separator."""

    header_number: int
    header: Sequence[str]
    names: list[str | None]  # each column's name, or None if it is unknown
    rows: Rows

    @property
    def known(self) -> set[str]:
        return set(filter(None, self.names))


def read(
    data: bytes, columns: Mapping[str, Iterable[str]], required: Collection[str] = ()
) -> list[tuple[int, dict[str, str]]]:
    """Each row's number, as a spreadsheet shows it, and its text in those of `columns` that the file has.

    `columns` gives each name's other spellings. Case, spaces and punctuation in headers don't count.
    """
    if len(data) > MAX_SIZE:
        raise TableError(f"The file is larger than {MAX_SIZE // 2**20} MiB.")
    spellings = {_plain(spelling): name for name, aliases in columns.items() for spelling in (name, *aliases)}
    is_workbook = data.startswith(b"PK\x03\x04")
    tables = [_find_header(rows, spellings) for rows in (_sheets if is_workbook else _separations)(data)]
    table = max(tables, key=lambda table: len(table.known), default=None)
    if table is None or not table.known:
        raise TableError(f"Found no header row. Name the columns: {', '.join(columns)}.")
    if missing := [name for name in required if name not in table.known]:
        raise TableError(f"Row {table.header_number}: the header has no column “{'”, “'.join(missing)}”.")
    if is_workbook and sum(other.known == table.known for other in tables) > 1:
        raise TableError("Several sheets have these columns. Save the one to import as a file of its own.")
    for name in table.known:
        if table.names.count(name) > 1:
            raise TableError(f"Row {table.header_number}: more than one column means “{name}”.")
    return list(_records(table))


def _plain(heading: str) -> str:
    return re.sub(r"[\W_]", "", heading).casefold()


def _find_header(rows: Rows, spellings: Mapping[str, str]) -> _Table:
    """The header is the first row that names the most columns, so a title above it does no harm."""
    top = list(islice(rows, HEADER_WITHIN))
    readings = (
        _Table(number, cells, [spellings.get(_plain(cell)) for cell in cells], chain(top[number:], rows))
        for number, cells in top
    )
    return max(readings, key=lambda table: len(table.known), default=_Table(0, (), [], rows))


def _records(table: _Table) -> Iterator[tuple[int, dict[str, str]]]:
    width = len(table.header)
    positions = {name: position for position, name in enumerate(table.names) if name}
    for number, cells in table.rows:
        if not any(cells) or cells == table.header:
            continue
        if number - table.header_number > MAX_ROWS:
            raise TableError(f"Row {number}: the table has more than {MAX_ROWS:,} rows.")
        if cells[-1].endswith(END):
            raise TableError(f"Row {number} has a quote that is never closed.")
        if TOTAL.fullmatch(next(filter(None, cells))):
            raise TableError(f"Row {number} looks like a row of totals. Remove it.")
        if any(cells[width:]):
            raise TableError(
                f"Row {number} has more cells than the header. Quote values that hold a separator."
            )
        record = {
            name: cells[position] if position < len(cells) else "" for name, position in positions.items()
        }
        for name, text in record.items():
            if isinstance(text, _Lost):
                raise TableError(f"Row {number}: “{name}” holds {text}. Format it as text and type it again.")
        yield number, record


def _separations(data: bytes) -> list[Rows]:
    try:
        text = data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise TableError(f"Row {line} is not UTF-8 text. Save the file as “CSV UTF-8” or xlsx.") from None
    if END in text:
        raise TableError("The file is not UTF-8 text. Save it as “CSV UTF-8” or xlsx.")
    lines = list(islice(io.StringIO(text, newline=""), SHEET_ROWS + 1))
    if len(lines) > SHEET_ROWS:
        raise TableError(f"The table has more than {MAX_ROWS:,} rows.")
    for number, row in enumerate(lines, 1):
        if len(row) > MAX_ROW_LENGTH:
            raise TableError(f"Row {number} is longer than {MAX_ROW_LENGTH:,} characters.")
    return [_csv_rows([*lines, END], separator) for separator in ",;\t"]


def _csv_rows(lines: list[str], separator: str) -> Rows:
    # Not strict, because wrong separators are tried too. An unclosed quote is detected when it swallows END.
    number = 0
    try:
        for number, cells in enumerate(csv.reader(lines, delimiter=separator, skipinitialspace=True), 1):
            if cells != [END]:
                yield number, [_tidy(cell) for cell in cells]
    except csv.Error:
        raise TableError(f"Row {number + 1} has an overlong cell. Is a quote left open?") from None


def _sheets(data: bytes) -> list[Rows]:
    import openpyxl  # slow to import, and seldom needed

    try:
        unpacked = sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(data)).infolist())
        if unpacked <= MAX_UNPACKED_SIZE:
            book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
            return [_sheet_rows(sheet) for sheet in book.worksheets if sheet.sheet_state == "visible"]
    except Exception as error:  # openpyxl passes on whatever zip and XML parsers raise
        raise TableError("The file is not an xlsx workbook, or is damaged.") from error
    raise TableError(f"The workbook unpacks to more than {MAX_UNPACKED_SIZE // 2**20} MiB.")


def _sheet_rows(sheet: Any) -> Rows:
    sheet.reset_dimensions()  # some programs write wrong ones
    try:
        for number, cells in enumerate(islice(sheet.iter_rows(), SHEET_ROWS), 1):
            yield number, [_cell_text(cell) for cell in cells[:MAX_COLUMNS]]
    except Exception as error:
        raise TableError(f"The sheet “{sheet.title}” is damaged.") from error


def _cell_text(cell: Any) -> str:
    if cell.value is None:
        return ""
    if cell.is_date:
        return _Lost(f"the date {cell.value}")
    if cell.data_type == "e":
        return _Lost(f"the error {cell.value}")
    if cell.data_type != "n":
        return _tidy(str(cell.value))
    if abs(cell.value) >= 1e15 or "E+" in cell.number_format:  # what an id such as 1e30 turns into
        return _Lost(f"the rounded number {cell.value:g}")
    digits = len(cell.number_format) if set(cell.number_format) == {"0"} else 0
    return f"{cell.value:.15g}".zfill(digits)


def csv_lines(header: Sequence[str], rows: Iterable[Sequence[object]]) -> Iterator[str]:
    """CSV in pieces of many whole lines. Text that a spreadsheet would run gets a leading apostrophe."""
    remaining = chain([header], rows)
    while batch := list(islice(remaining, 1000)):
        piece = io.StringIO()
        csv.writer(piece).writerows(
            [
                f"'{cell}" if isinstance(cell, str) and cell.startswith(FORMULA_STARTS) else cell
                for cell in row
            ]
            for row in batch
        )
        yield piece.getvalue()


def _tidy(text: str) -> str:
    """Without padding, no-break spaces, or the apostrophe that an export adds."""
    text = text.strip().replace("\xa0", " ")
    return text[1:] if text.startswith("'") and text.startswith(FORMULA_STARTS, 1) else text
