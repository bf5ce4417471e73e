"""Finding the tables in a folder: MovieLens as it is shipped, or files with telling names."""

from pathlib import Path
from typing import NamedTuple

import pandas as pd

from graftrec.data.names import TABLE_NAMES, plain
from graftrec.io.sources import read_table
from graftrec.io.table import Source
from graftrec.messages import GraftrecError, examples

_TABLES = {".csv", ".tsv", ".dat", ".data", ".json", ".jsonl", ".parquet", ".pq"}
_GENRES_OF_100K = slice(5, None)


class Tables(NamedTuple):
    events: Source
    users: Source | None
    items: Source | None
    ignored: tuple[str, ...] = ()
    """Columns that the papers do not take as features."""


def find_tables(folder: Path, usual: str) -> Tables:
    """In the subfolder `usual`, if there is one. A file is taken as the events."""
    if folder.is_file():
        return Tables(folder, None, None)
    if not folder.is_dir():
        raise GraftrecError(f"there is no folder {folder}. Fetch one: graftrec download ml-100k.")
    folder = folder / usual if (folder / usual).is_dir() else folder
    if (folder / "u.data").exists():
        return _ml_100k(folder)
    files = sorted(x for x in folder.iterdir() if x.is_file() and _TABLES & set(x.suffixes))
    events, users, items = (_only(files, role) for role in TABLE_NAMES)
    others = [each for each in files if each not in (users, items)]
    if events is None and len(others) != 1:
        raise GraftrecError(
            f"cannot tell which file in {folder} has the events. It has "
            f"{examples([x.name for x in files], 10) or 'no tables'}.\n"
            "  Call it events.csv, and any feature tables users.csv and items.csv."
        )
    if users and items and (users.name, items.name) == ("users.dat", "movies.dat"):
        return Tables(
            events,
            _named(users, "user", "gender", "age", "occupation"),
            _named(items, "item", "title", "genres"),
            ("title",),
        )
    return Tables(events or others[0], users, items)


def _only(files: list[Path], role: str) -> Path | None:
    found = [each for each in files if plain(each.name.partition(".")[0]) in TABLE_NAMES[role]]
    if len(found) > 1:
        raise GraftrecError(f"both {found[0]} and {found[1].name} could be the {role}. Move one.")
    return next(iter(found), None)


def _named(path: Path, *names: str) -> pd.DataFrame:
    """The first columns of a table with no header. ZIP codes are not among the papers' features."""
    return read_table(path, "").frame.iloc[:, : len(names)].set_axis(names, axis=1)


def _ml_100k(folder: Path) -> Tables:
    films = read_table(folder / "u.item", "items").frame
    names = read_table(folder / "u.genre", "genres").frame.iloc[:, 0].to_numpy(str)
    genres = ["|".join(names[row]) for row in (films.iloc[:, _GENRES_OF_100K] == "1").to_numpy()]
    items = films.iloc[:, :2].set_axis(["item", "title"], axis=1).assign(genres=genres)
    users = _named(folder / "u.user", "user", "age", "gender", "occupation")
    return Tables(folder / "u.data", users, items, ("title",))
