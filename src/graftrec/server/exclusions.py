"""Telling a whole exclude file from what a failed or unfinished job leaves in its place.

To take up such a file would serve items that were meant to be left out, so doubt refuses it.
"""

import os
import re
import signal
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from graftrec.data.dataset import Dataset
from graftrec.data.vocabulary import UNKNOWN
from graftrec.io.columns import id_column, named
from graftrec.io.item_lists import ItemList
from graftrec.io.sources import read_table
from graftrec.io.table import Table
from graftrec.messages import GraftrecError, quote, silenced

_SIGN_OF_PROSE = re.compile(r"[\s<]")


def check_exclude_file(data: Dataset, path: Path, last_good: Path | None) -> None:
    """Raise an error unless `path` is a whole list. `last_good` shows how its writer makes one."""
    file = _ExcludeFile.read(path, data)
    earlier = None if last_good is None else _ExcludeFile.read(last_good, data)
    if file.content.strip() == b"[]":
        return
    if not file.table.names:
        raise GraftrecError(
            f'{path} is empty. To exclude nothing, write a header alone, such as "item".'
        )
    if not file.lists_items(earlier):
        start = quote(file.content[:200].decode(errors="replace").strip())
        raise GraftrecError(
            f"{path} does not look like a list of the model's items. It starts with {start}.\n"
            '  List their ids under the header "item".'
        )
    if earlier is None:
        return
    if (message := file.closing_message()) and not earlier.closing_message():
        raise GraftrecError(f"{path} ends in {quote(message)}, which is not an item.")
    if file.is_cut_short(earlier):
        raise GraftrecError(f"{path} seems cut short: its last line has no line break.")


def is_open_for_writing(path: Path) -> bool:
    """Whether a process has `path` open to write. Only Linux tells, and only the file's owner."""
    if sys.platform != "linux":
        return False
    import fcntl

    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    try:
        # A writer that came just now would send the lease's holder SIGIO, which ends a process.
        fcntl.fcntl(descriptor, fcntl.F_SETSIG, signal.SIGURG)
        fcntl.fcntl(descriptor, fcntl.F_SETLEASE, fcntl.F_RDLCK)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    finally:
        os.close(descriptor)
    return False


@dataclass(frozen=True)
class _ExcludeFile:
    data: Dataset
    content: bytes
    table: Table
    is_known: np.ndarray
    """For each item that it lists, whether the model knows it."""

    @classmethod
    def read(cls, path: Path, data: Dataset) -> "_ExcludeFile":
        with silenced():
            table = read_table(path, "exclude", may_be_empty=True)
            items = ItemList.read(path, "exclude", data).items
        return cls(data, path.read_bytes(), table, items != UNKNOWN)

    def lists_items(self, earlier: "_ExcludeFile | None") -> bool:
        """Whether it names known items, or has an item column that is empty or holds new ids."""
        table = self.table
        column = id_column(table, "item", self.data.rules) or named(table, "id")
        if column is None and earlier and table.has_header and table.names == earlier.table.names:
            column = table.names[-1]
        if column is None:
            # A lone row under a new header may be an error, as in {"status": 404}.
            return bool(self.is_known.sum() > (1 if earlier and table.has_header else 0))
        if self.is_known.any() or earlier is None:
            return True
        characters = set("".join(table.column(column).values))
        return characters <= set("".join(self.data.items.ids.tolist()))

    def closing_message(self) -> str | None:
        """The last row's text if it is words or markup, which a job that fails halfway leaves."""
        items, users = self.data.items.ids, self.data.users.ids
        cells = [x for name in self.table.names for x in self.table.column(name).cells.tail(1) if x]
        if not cells or cells[0] in users or any(each in items for each in cells):
            return None
        is_prose = _SIGN_OF_PROSE.search(cells[0]) and not any(map(_SIGN_OF_PROSE.search, items))
        return cells[0] if is_prose else None

    def is_cut_short(self, earlier: "_ExcludeFile") -> bool:
        """Whether it stops within a line. Many writers end a whole file with no line break."""
        last_line = self.content.rpartition(b"\n")[2].strip()
        if not (last_line and len(self.table) and earlier.content.endswith(b"\n")):
            return False
        if len(self.is_known) < len(self.table) or not self.is_known[-1]:
            return True
        lines = earlier.content.splitlines()
        return last_line not in lines and any(each.startswith(last_line) for each in lines)
