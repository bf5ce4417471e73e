"""Files, by their extension: alone, packed, or as the parts of a folder or a zip."""

import bz2
import csv
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from fnmatch import fnmatch
from pathlib import Path, PurePath
from typing import IO, Any
from urllib.parse import unquote

import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import scipy.sparse as sp

from graftrec.io.sources.delimited import parse_delimited
from graftrec.io.sources.frames import from_arrow, from_frame, from_sparse
from graftrec.io.sources.json_rows import parse_json
from graftrec.io.sources.layout import TableSelector
from graftrec.io.sources.parts import joined
from graftrec.io.sources.sql import read_sqlite
from graftrec.io.sources.workbook import parse_workbook
from graftrec.io.table import (
    BYTES_A_CELL,
    BYTES_A_CHARACTER,
    BYTES_A_ROW,
    WITH_LESS_MEMORY,
    Table,
    holds_float_lists,
    need_room,
)
from graftrec.messages import GraftrecError, examples, quote
from graftrec.util.memory import free_memory, gigabytes
from graftrec.util.paths import InputPath, is_part

PARQUET_SUFFIXES = (".parquet", ".pq")
SQLITE_SUFFIXES = (".db", ".db3", ".sqlite", ".sqlite3")
_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_UNPACK: dict[str, Callable[[IO[bytes]], Any]] = {
    ".gz": gzip.open,
    ".xz": lzma.open,
    ".bz2": bz2.open,
}
TABLE_SUFFIXES = (
    *(".csv", ".tsv", ".inter", ".user", ".item", ".zip", ".npz", *_JSON_SUFFIXES),
    *(*PARQUET_SUFFIXES, *SQLITE_SUFFIXES, *_WORKBOOK_SUFFIXES, *_UNPACK),
)
_PARQUET_BATCH_ROWS = 8_192
_TABLE_FORMATS = {
    "_delta_log": "a Delta Lake",
    "metadata/*.metadata.json": "an Iceberg",
    ".hoodie": "a Hudi",
}
_READ_FAULTS = (
    OSError,
    EOFError,
    ValueError,
    RuntimeError,
    csv.Error,
    lzma.LZMAError,
    zlib.error,
    zipfile.BadZipFile,
    pa.ArrowException,
)


def read_place(place: InputPath, wanted: TableSelector) -> Table:
    if not place.files:
        what = "data in the folder" if place.path.is_dir() else "file"
        raise GraftrecError(f"there is no {what} {place.path}.")
    if place.files == [place.path]:
        return _read_path(place.path, place.path.name, place.selector, wanted)
    _check_plain_files(place)
    parts = (
        _with_folder_columns(
            _read_path(file, _within(file, place.path), place.selector, wanted), file
        )
        for file in place.files
    )
    return joined(parts, place.path.absolute().name)


def _read_path(path: Path, name: str, selector: str | None, wanted: TableSelector) -> Table:
    suffix = path.suffix.lower()
    if suffix in SQLITE_SUFFIXES:
        return read_sqlite(path, selector, wanted)
    with _explained(path), path.open("rb") as stream:
        if suffix == ".zip":
            return _read_zip(zipfile.ZipFile(stream), name, selector, wanted)
        return _read_stream(stream, name, selector, wanted)


def _read_zip(
    archive: zipfile.ZipFile, name: str, pattern: str | None, wanted: TableSelector
) -> Table:
    inside = sorted(x for x in archive.namelist() if is_part(x) and not x.endswith("/"))
    chosen = [
        x for x in inside if pattern in (None, x) or fnmatch(f"/{x}", f"*/{pattern}".rstrip("/"))
    ]
    if len(chosen) > 1 and any("_delta_log/" in x for x in archive.namelist()):
        raise _keeps_deleted_rows(name, "a Delta Lake")
    if not chosen:
        raise GraftrecError(
            f"{name} has no file {quote(pattern or 'of data')}. "
            f"It has {examples(archive.namelist(), 20) or 'nothing'}."
        )
    need_room(sum(archive.getinfo(x).file_size for x in chosen) * BYTES_A_CHARACTER, name)

    def read(member: str) -> Table:
        with _explained(f"{name}#{member}"), archive.open(member) as stream:
            table = _read_stream(stream, f"{name}#{member}", None, wanted)
        return _with_folder_columns(table, PurePath(member))

    return joined(map(read, chosen), name)


def _read_stream(
    stream: IO[bytes], name: str, selector: str | None, wanted: TableSelector
) -> Table:
    path = PurePath(name.lower())
    if path.suffix in _UNPACK:
        stream, path = _UNPACK[path.suffix](stream), path.with_suffix("")
    elif path.suffix in PARQUET_SUFFIXES and selector is None and stream.seekable():
        return _parse_parquet(stream, name)
    raw = _read_bounded(
        stream, name, path.suffix not in (*_WORKBOOK_SUFFIXES, *PARQUET_SUFFIXES, ".npz", ".json")
    )
    if path.suffix in _WORKBOOK_SUFFIXES:
        return parse_workbook(raw, name, selector, wanted)
    if selector is not None:
        raise GraftrecError(f"{name} holds one table, so it has no {quote(f'#{selector}')}.")
    if path.suffix in PARQUET_SUFFIXES:
        return _parse_parquet(io.BytesIO(raw), name)
    if path.suffix == ".npz":
        return from_sparse(name, _load_sparse(raw, name), wanted.role)
    text = _decoded(raw, name)
    del raw
    if path.suffix in _JSON_SUFFIXES or re.match(r'\s*(?:\[\s*)?\{\s*["}]', text):
        return parse_json(text, name, wanted)
    return parse_delimited(text, name, wanted)


def _read_bounded(stream: IO[bytes], name: str, is_text: bool) -> bytes:
    """In chunks, since a packed file does not say how far it unpacks."""
    chunks, size, rows, free = [], 0, 0, free_memory()
    while chunk := stream.read(1 << 24):
        chunks.append(chunk)
        size, rows = size + len(chunk), rows + is_text * chunk.count(b"\n")
        if max(size * BYTES_A_CHARACTER, rows * BYTES_A_ROW) > free:
            raise GraftrecError(
                f"{name} holds over {gigabytes(size)}, and reading it would take more than the "
                f"{gigabytes(free)} of memory that is free.\n  {WITH_LESS_MEMORY}"
            )
    return b"".join(chunks)


def _parse_parquet(stream: IO[bytes], name: str) -> Table:
    file = pyarrow.parquet.ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False)
    about, schema = file.metadata, file.schema_arrow
    unpacked = sum(about.row_group(at).total_byte_size for at in range(about.num_row_groups))
    need_room(unpacked + about.num_rows * max(about.num_columns * BYTES_A_CELL, BYTES_A_ROW), name)
    vectors = [x.name for x in schema if holds_float_lists(x.type)]
    others = [key for key in schema.names if key not in vectors] if vectors else None
    frame = pd.read_parquet(stream, columns=others, dtype_backend="numpy_nullable")
    # Within lists and structs, pandas rounds long integers as soon as one is missing.
    nested = [x.name for x in schema if pa.types.is_nested(x.type) and "int64" in str(x.type)]
    for key, column in zip(nested, file.read(nested).columns, strict=True):
        frame[key] = from_arrow(column).array
    for key in vectors:
        # In batches, since decoding a whole column takes several times its size.
        batches = (x[0] for x in file.iter_batches(_PARQUET_BATCH_ROWS, columns=[key]))
        kind = pa.list_(pa.float32())
        column = pa.chunked_array([each.cast(kind, safe=False) for each in batches], kind)
        frame[key] = from_arrow(column).array
    return from_frame(name, frame)


def _check_plain_files(place: InputPath) -> None:
    """A table format's folder keeps deleted and replaced rows, which only its log tells apart."""
    for folder in {x for file in place.files for x in file.absolute().parents}:
        for marker, kind in _TABLE_FORMATS.items():
            if next(folder.glob(marker), None) is not None:
                raise _keeps_deleted_rows(folder, kind)


def _keeps_deleted_rows(name: object, kind: str) -> GraftrecError:
    return GraftrecError(
        f"{name} is {kind} table, whose files also hold rows that were deleted.\n"
        "  Export its current rows to Parquet, or in Python pass them as a frame."
    )


def _load_sparse(raw: bytes, name: str) -> sp.sparray:
    need_room(sum(x.file_size for x in zipfile.ZipFile(io.BytesIO(raw)).infolist()), name)
    matrix = sp.load_npz(io.BytesIO(raw))
    if hasattr(matrix, "check_format"):
        matrix.check_format(full_check=True)  # SciPy's compiled code trusts its indices.
    return matrix


def _decoded(raw: bytes, name: str) -> str:
    import ftfy  # Slow to import, and not needed to load a model.

    # ftfy would spend a second on each 100 MB of plain ASCII.
    text, encoding = (raw.decode(), "utf-8") if raw.isascii() else ftfy.guess_bytes(raw)
    if not encoding.startswith("utf"):
        # Windows-1252 text is hardly ever valid UTF-8, so a part that is would be garbled.
        lenient = raw.decode(errors="replace")
        faults = lenient.count("\ufffd")
        if len(lenient) - len(lenient.encode("ascii", "ignore")) > 1.1 * faults:
            line = lenient.count("\n", 0, lenient.find("\ufffd")) + 1
            raise GraftrecError(
                f"{name}, line {line} is not UTF-8, as other lines seem to be.\n"
                "  Mend it, or save the whole file as UTF-8."
            )
    if (at := text.find("\0")) >= 0:
        line = text.count("\n", 0, at) + 1
        raise GraftrecError(
            f"{name} is not a CSV or JSON file: line {line} holds a zero byte.\n  Remove that, or "
            "end the name in .parquet, .xlsx, .zip, .gz, .xz or .db if it is such a file."
        )
    return text.removeprefix("\ufeff")


def _with_folder_columns(table: Table, file: PurePath) -> Table:
    """Spark and Hive move a column into the names of folders, as in day=2024-01-31/part-0."""
    pairs = (folder.partition("=") for folder in file.parent.parts if "=" in folder)
    moved = {key: unquote(value) for key, _, value in pairs if key and key not in table.names}
    moved = {key: "" if x == "__HIVE_DEFAULT_PARTITION__" else x for key, x in moved.items()}
    return replace(table, frame=table.frame.assign(**moved)) if moved else table


def _within(file: Path, folder: Path) -> str:
    return str(file.relative_to(folder)) if file.is_relative_to(folder) else file.name


@contextmanager
def _explained(name: object) -> Iterator[None]:
    try:
        yield
    except GraftrecError:
        raise
    except _READ_FAULTS as error:
        raise GraftrecError(f"cannot read {name} as a table: {str(error).strip()}") from error
