"""Writing result tables."""

from collections.abc import Iterable
from pathlib import Path
from typing import BinaryIO

import pandas as pd

from graftrec.io.sources.files import PARQUET_SUFFIXES
from graftrec.messages import GraftrecError, count, note, quote
from graftrec.util.files import replacing, replacing_parts
from graftrec.util.paths import PathLike

_FORMULA = r"[=+\-@\t\r]"
_NUMBER = r"[+-]?\d+(?:\.\d+)?"

_PLAIN_ID = rf"{_NUMBER}|-[\w.-]*"


def write_table(frame: pd.DataFrame, path: PathLike) -> None:
    """Write Parquet, TSV or CSV, by the file's extension."""
    suffix = Path(path).suffix.lower()
    if suffix not in (*PARQUET_SUFFIXES, ".csv", ".tsv", ".txt", ""):
        raise GraftrecError(f"cannot write a {suffix} file. Name it .csv, .tsv or .parquet.")
    with replacing(path) as file:
        if suffix in PARQUET_SUFFIXES:
            frame.to_parquet(file, index=False)
        else:
            write_text(frame, file, "\t" if suffix == ".tsv" else ",")


def write_parts(frames: Iterable[pd.DataFrame], folder: PathLike) -> None:
    """Write a folder of Parquet files, which appears only once it is whole."""
    with replacing_parts(folder) as scratch:
        for number, frame in enumerate(frames):
            frame.to_parquet(scratch / f"part-{number:05}.parquet", index=False)


def write_text(
    frame: pd.DataFrame, file: BinaryIO, separator: str = ",", *, is_pipe: bool = False
) -> None:
    """Write UTF-8. Text that a spreadsheet would take for a formula gets an apostrophe in front.

    A pipe leads to a program, so there an id that could call or compute nothing stays exact.
    """
    for name in frame.select_dtypes("str"):
        cells = frame[name]
        risky = cells.str.match(_FORMULA) & ~cells.str.fullmatch(_PLAIN_ID if is_pipe else _NUMBER)
        if risky.any():
            note(
                f"put an apostrophe before {count(int(risky.sum()), f'{name} cell')} like "
                f"{quote(cells[risky].iloc[0])}, which a spreadsheet would take for a formula. "
                "Parquet output keeps them exact."
            )
            frame = frame.assign(**{name: cells.mask(risky, "'" + cells)})
    frame.to_csv(file, sep=separator, index=False, lineterminator="\n")
