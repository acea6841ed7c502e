"""Tables as people save them: CSV with any usual separator, TSV, a workbook, JSON, JSON lines or Parquet."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from datetime import time, timedelta
from itertools import chain, islice
from pathlib import Path
from typing import Any

from intempo.data_contracts.errors import DamagedParquetError, InputError
from intempo.tasks.storage.files import open_parquet

Columns = Mapping[str, tuple[str, ...]]  # our name for a column, and its names in the wild, best first
Row = tuple[int, dict[str, Any]]  # its line or record number, and its cells

_SEPARATORS = ",\t;|"
_HEADER_WITHIN = 30  # rows
_MAX_BYTES = 2 << 30
_ROWS_AT_ONCE = 500  # few enough that the garbage collector seldom sees one twice


def read_table(
    path: Path, columns: Columns, required: Collection[tuple[str, ...]], unused: list[str] | None = None
) -> list[Row]:
    """Return the rows of `read_columns`."""
    numbers, cells = read_columns(path, columns, required, unused)
    return [(number, {name: column[index] for name, column in cells.items()}) for index, number in enumerate(numbers)]


def read_columns(
    path: Path, columns: Columns, required: Collection[tuple[str, ...]], unused: list[str] | None = None
) -> tuple[list[int], dict[str, list[str]]]:
    """Return the numbers of the non-empty rows, and their text under our column names.

    Each of `required` lists alternatives. The names of the other columns are added to `unused`.
    """

    def lacking(header: Collection[str]) -> list[tuple[str, ...]]:
        found = _match_columns(header, columns)
        return [names for names in required if not found.keys() & set(names)]

    records = _records(path, lambda header: len(lacking(header)))
    numbers: list[int] = []
    header: dict[str, None] = {}
    cells: dict[str, list[Any]] = {}
    while some := list(islice(records, _ROWS_AT_ONCE)):
        for name in dict.fromkeys(chain.from_iterable(record for _, record in some)):
            if name not in header and _match_columns([name], columns):
                cells[name] = [None] * len(numbers)
            header[name] = None
        for name, column in cells.items():
            column += [record.get(name) for _, record in some]
        numbers += [number for number, _ in some]
    if not numbers:
        raise InputError(f"{path} has no rows")
    if missing := lacking(header):
        accepted = ", ".join(synonym for name in missing[0] for synonym in columns[name][:4])
        raise InputError(f"{path} has no {missing[0][0]} column ({accepted}); it has: {', '.join(header)[:200]}")
    found = _match_columns(header, columns)
    if unused is not None:
        unused += [name for name in header if name and name not in found.values()]
    return numbers, {
        name: [_text(cell, path, number, theirs) for number, cell in zip(numbers, cells[theirs], strict=True)]
        for name, theirs in found.items()
    }


def read_records(path: Path) -> list[Row]:
    """Return rows under the file's own column names."""
    return list(_records(path, len))


def _records(path: Path, header_faults: Callable[[list[str]], int]) -> Iterator[Row]:
    """Yield rows under the file's own column names. A CSV's header is the early row with the fewest faults."""
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise InputError(f"{path} is over {_MAX_BYTES >> 30} GB, too large for a table")
        suffix = path.suffix.lower()
        if suffix in (".parquet", ".pq"):
            batches = open_parquet(path).read().to_batches(_ROWS_AT_ONCE)
            yield from enumerate(chain.from_iterable(batch.to_pylist() for batch in batches), 1)
        elif suffix in (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"):
            yield from _workbook_records(path, header_faults)
        elif suffix == ".numbers":
            raise InputError(f"{path} is a Numbers document; export it as CSV or Excel")
        elif suffix in (".json", ".jsonl", ".ndjson"):
            yield from _json_records(path.read_text(encoding="utf-8-sig"), path)
        else:
            yield from _csv_records(path.read_bytes(), path, header_faults)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from None
    except UnicodeDecodeError as error:
        byte = path.read_bytes().find(error.object) + error.start  # the error counts from the start of a block
        raise InputError(f"{path} is not UTF-8 text (byte {byte}); save it as UTF-8") from None
    except DamagedParquetError:
        raise InputError(f"{path} is not a readable Parquet file") from None


def _match_columns(header: Collection[str], columns: Columns) -> dict[str, str]:
    theirs = {_plain(name): name for name in reversed(list(header))}
    return {
        ours: theirs[_plain(synonym)]
        for ours, synonyms in columns.items()
        for synonym in reversed(synonyms)
        if _plain(synonym) in theirs
    }


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()


def _text(cell: object, path: Path, number: int, column: str) -> str:
    if isinstance(cell, str):
        return cell.strip()
    if isinstance(cell, list) and "chord" in column.lower():
        cell = " ".join(map(str, cell))
    if isinstance(cell, list | dict | bytes):
        raise InputError(f"{path}, row {number}: {column!r} must be text or a number, not a {type(cell).__name__}")
    if isinstance(cell, time | timedelta) and re.fullmatch(r"(?!0?0:00:00).*:00", str(cell)):
        raise InputError(
            f"{path}, row {number}: a spreadsheet turns 1:30 into 1:30:00, so {cell} is ambiguous; "
            f"write {column!r} in seconds"
        )
    if isinstance(cell, float) and cell.is_integer():  # spreadsheets and pandas keep whole numbers so
        cell = int(cell)
    return "" if cell is None or cell != cell else str(cell).strip()  # NaN is pandas' empty cell


def _json_records(text: str, path: Path) -> Iterator[Row]:
    """Read one list of objects, or objects one after another however they are laid out."""
    decoder, gap = json.JSONDecoder(), re.compile(r"[\s,]*")
    position = number = 0
    while (position := gap.match(text, position).end()) < len(text):  # type: ignore[union-attr]
        try:
            value, position = decoder.raw_decode(text, position)
        except json.JSONDecodeError as error:
            raise InputError(f"{path}, line {error.lineno}: not valid JSON ({error.msg})") from None
        except RecursionError:
            raise InputError(f"{path} is nested too deeply") from None
        for record in value if isinstance(value, list) else [value]:
            number += 1
            if not isinstance(record, dict):
                raise InputError(f"{path}, row {number}: expected a JSON object")
            if record:
                yield number, record


def _header(cells: list[str], path: Path) -> list[str]:
    named = Counter(filter(None, map(_plain, cells)))
    if repeated := [name for name, count in named.items() if count > 1]:
        raise InputError(f"{path} has two columns named {repeated[0]!r}")
    return [name.strip() for name in cells]


def _workbook_records(path: Path, header_faults: Callable[[list[str]], int]) -> Iterator[Row]:
    """Yield the rows of the first sheet that has the best header."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(path.read_bytes()))
        sheets = [
            book.get_sheet_by_name(name, load_merged_cells=False).to_python(skip_empty_area=False)
            for name in book.sheet_names
        ]
    except CalamineError as error:
        raise InputError(f"{path} is not a readable workbook ({error})") from None
    candidates = [
        (header_faults([*map(str, row)]), number, index)
        for number, sheet in enumerate(sheets)
        for index, row in enumerate(sheet[:_HEADER_WITHIN])
        if any(str(cell).strip() for cell in row)
    ]
    if candidates:
        _, number, index = min(candidates)
        header = _header([*map(str, sheets[number][index])], path)
        for line, cells in enumerate(sheets[number][index + 1 :], index + 2):
            if any(texts := [str(cell).strip() for cell in cells]) and texts != header:
                yield line, dict(zip(header, cells, strict=True))


def _csv_records(content: bytes, path: Path, header_faults: Callable[[list[str]], int]) -> Iterator[Row]:
    lines: list[str] = []  # those read since it was cleared

    def text() -> Iterable[str]:
        return io.TextIOWrapper(io.BytesIO(content), encoding="utf-8-sig")

    def remembered() -> Iterator[str]:
        for line in text():
            lines.append(line)
            yield line

    def reader(text: Iterable[str], separator: str, strict: bool) -> Any:
        return csv.reader(text, delimiter=separator, skipinitialspace=True, strict=strict)

    csv.field_size_limit(_MAX_BYTES - 1)
    candidates = [
        (header_faults(row), index, -len(row), separator)
        for separator in _SEPARATORS
        for index, row in enumerate(islice(reader(text(), separator, strict=False), _HEADER_WITHIN))
        if any(cell.strip() for cell in row)
    ]
    if not candidates:
        return
    _, skipped, _, separator = min(candidates)
    # Tab-separated text is mostly written without quoting, so a quotation mark there is only text.
    rows = reader(remembered(), separator, strict=separator != "\t")
    if separator == "\t" and not _quotes_are_well_formed(reader(text(), separator, strict=True)):
        rows = csv.reader(remembered(), delimiter=separator, quoting=csv.QUOTE_NONE)
    line = 1
    try:
        header = _header(next(islice(rows, skipped, None)), path)
        line = rows.line_num + 1
        lines.clear()
        for cells in rows:
            if any((stripped := [*map(str.strip, cells)])[len(header) :]):
                raise InputError(
                    f"{path}, line {line}: {len(cells)} cells under {len(header)} column names; "
                    f"put quotation marks around text that holds {separator!r}"
                )
            if len(lines) > 1 and _joins_rows(cells, lines, separator):
                raise InputError(
                    f"{path}, line {line}: a quotation mark opens here and closes on line {rows.line_num}, "
                    "which joins several rows into one; remove it, or close it on its own line"
                )
            if any(stripped) and stripped != header:
                yield line, dict(zip(header, cells + [""] * len(header), strict=False))
            line = rows.line_num + 1
            lines.clear()
    except csv.Error as error:
        raise InputError(f"{path}, line {line}: a quotation mark is unmatched or misplaced ({error})") from None


def _joins_rows(cells: list[str], lines: list[str], separator: str) -> bool:
    """Tell stray quotation marks from a cell of several lines: two of the lines would each be a row like this one."""
    long = [column for column, cell in enumerate(cells) if "\n" in cell]
    if not long:
        return False
    others = [*range(long[0]), *range(long[-1] + 1 - len(cells), 0)]  # columns, counted from the nearer end

    def is_row(line: str) -> bool:
        pieces = line.rstrip("\n").split(separator)
        if len(pieces) < len(cells):
            return False
        forms = [(_form(cells[column]), _form(pieces[column])) for column in others if cells[column].strip()]
        if not forms or any(own != other for own, other in forms):
            return False
        # Prose has a space after its commas.
        return ("file", "file") in forms or len(re.split(rf"{re.escape(separator)}(?! )", line)) >= len(cells)

    return sum(map(is_row, lines)) > 1


def _form(cell: str) -> str:
    if re.fullmatch(r"[\d.:]+", cell := cell.strip('" ')):
        return "number"
    return "file" if re.search(r"\S\.[a-zA-Z]\w{1,3}$", cell) else "text"


def _quotes_are_well_formed(rows: Iterator[list[str]]) -> bool:
    try:
        return not any("\t" in cell for row in rows for cell in row)
    except csv.Error:
        return False
