"""Finding the tables in a folder: a paper's data set as it is published, or the user's own."""

import ast
import gzip
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from graftrec.data.names import TABLE_NAMES, plain
from graftrec.io.columns import named
from graftrec.io.sources import read_table
from graftrec.io.table import Source
from graftrec.messages import GraftrecError, examples, quote

_TABLES = {".csv", ".tsv", ".dat", ".data", ".json", ".jsonl", ".parquet", ".pq"}
_GENRES_OF_100K = slice(5, None)
_ANIME_MIN_EVENTS = 20
"""The ATGCN paper keeps the users who have this many events."""


@dataclass(frozen=True)
class Tables:
    """The input of a study. Of a paper's data set, only the columns that the paper uses."""

    events: Source
    users: Source | None = None
    items: Source | None = None
    kinds: Mapping[str, str] = field(default_factory=dict)
    """The kind of each feature column that would otherwise be guessed."""
    dates: tuple[str, str, str] | None = None
    """In GraphTransfer's split by time: the first day of training, of testing, and after it."""


def find_tables(folder: Path, usual: str) -> Tables:
    """The tables in `folder`, or in its subfolder `usual`. A file is taken as the events."""
    if folder.is_file():
        return Tables(folder)
    if not folder.is_dir():
        raise GraftrecError(f"there is no folder {folder}. Fetch one: graftrec download ml-100k.")
    folder = folder / usual if (folder / usual).is_dir() else folder
    for patterns, read in _LAYOUTS.items():
        if all(found := [_find(folder, pattern) for pattern in patterns]):
            return read(*found)
    return _own_tables(folder)


def _ml_100k(ratings: Path, users: Path, films: Path, genres: Path) -> Tables:
    table, names = read_table(films, "items").frame, _leading(genres, "name")["name"].to_numpy(str)
    lists = ["|".join(names[row]) for row in (table.iloc[:, _GENRES_OF_100K] == "1").to_numpy()]
    items = table.iloc[:, :2].set_axis(["item", "title"], axis=1).assign(genres=lists)
    people = _leading(users, "user", "age", "gender", "occupation")
    return Tables(ratings, people, items, {"title": "ignore"})


def _ml_1m(ratings: Path, users: Path, films: Path) -> Tables:
    return Tables(
        ratings,
        _leading(users, "user", "gender", "age", "occupation"),
        _leading(films, "item", "title", "genres"),
        {"title": "ignore", "age": "category", "occupation": "category"},
        ("2000-06-01", "2000-12-01", "2001-01-01"),
    )


def _post(views: Path, users: Path, posts: Path) -> Tables:
    return Tables(
        _columns(views, "user_id", "post_id"),
        _columns(users, "user_id", "gender", "city", "academics"),
        _columns(posts, "post_id", "category"),
        {"city": "category"},
    )


def _anime(watched: Path, titles: Path) -> Tables:
    """Every row is a title that was watched. Kaggle's rating of -1 only means "not rated"."""
    events = _leading(watched, "user", "item")
    events = events[events.groupby("user")["item"].transform("size") >= _ANIME_MIN_EVENTS]
    items = _leading(titles, "item", "title", "genre")
    return Tables(events, None, items, {"title": "ignore", "genre": "list"})


def _kkbox(listens: Path, members: Path, songs: Path) -> Tables:
    codes = dict.fromkeys(["city", "registered_via", "language"], "category")
    return Tables(
        _columns(listens, "msno", "song_id").rename(columns={"msno": "user"}),
        _columns(members, "msno", "city", "bd", "gender", "registered_via").rename(
            columns={"msno": "user"}
        ),
        _columns(songs, "song_id", "genre_ids", "language"),
        codes | {"genre_ids": "list"},
    )


def _amazon(reviews: Path) -> Tables:
    """The releases of 2014 and 2018: a category's 5-core reviews, and perhaps its metadata."""
    events = _columns(reviews, "reviewerID", "asin", "overall", "unixReviewTime", "reviewText")
    dates = (
        ("2010-01-01", "2017-01-01", "2018-11-01")
        if reviews.name.startswith("Video_Games")
        else None
    )
    if (metadata := _find(reviews.parent, "meta_*.json*")) is None:
        return Tables(events, dates=dates)
    return Tables(
        events, None, _amazon_items(metadata), {"brand": "category", "categories": "list"}, dates
    )


def _amazon_items(path: Path) -> pd.DataFrame:
    """The lines of 2014 are Python literals, with several paths of categories. 2018 has JSON."""
    rows = []
    try:
        with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8") as lines:
            for line in filter(str.strip, lines):
                item = json.loads(line) if line.startswith('{"') else ast.literal_eval(line)
                paths = item.get("categories") or [item.get("category") or []]
                names = dict.fromkeys(name for each in paths for name in each)
                rows.append((item["asin"], item.get("brand"), "|".join(names)))
    except (ValueError, SyntaxError, KeyError, AttributeError, TypeError, EOFError) as error:
        raise GraftrecError(
            f"{path.name}: record {len(rows) + 1} is not Amazon's metadata. Fetch the file again."
        ) from error
    return pd.DataFrame(rows, columns=["asin", "brand", "categories"]).drop_duplicates("asin")


def _yelp(reviews: Path) -> Tables:
    events = _columns(reviews, "user_id", "business_id", "stars", "date", "text")
    if (businesses := _find(reviews.parent, "*business.json*")) is None:
        return Tables(events)
    items = _columns(businesses, "business_id", "city", "categories")
    return Tables(events, None, items, {"city": "category", "categories": "list"})


def _sequences(attributes: Path) -> Tables:
    """S3-Rec's files: a line of items for each user, and a JSON object of attribute ids."""
    lines = attributes.with_name(attributes.name.replace("_item2attributes.json", ".txt"))
    try:
        rows = (line.split() for line in lines.read_text(encoding="utf-8").splitlines())
        events = [(row[0], item) for row in rows for item in row[1:]]
        items = [
            (item, "|".join(map(str, x))) for item, x in json.loads(attributes.read_bytes()).items()
        ]
    except (OSError, ValueError, AttributeError, TypeError) as error:
        raise GraftrecError(f"cannot read {lines.name} and {attributes.name}: {error}") from error
    return Tables(
        pd.DataFrame(events, columns=["user", "item"]),
        None,
        pd.DataFrame(items, columns=["item", "attributes"]),
        {"attributes": "list"},
    )


_LAYOUTS: dict[tuple[str, ...], Callable[..., Tables]] = {
    ("u.data", "u.user", "u.item", "u.genre"): _ml_100k,
    ("ratings.dat*", "users.dat", "movies.dat"): _ml_1m,
    ("view_data.csv*", "user_data.csv*", "post_data.csv*"): _post,
    ("anime_history.dat*", "anime_info.dat*"): _anime,
    ("rating.csv*", "anime.csv*"): _anime,
    ("train.csv*", "members.csv*", "songs.csv*"): _kkbox,
    ("*_5.json*",): _amazon,
    ("*review.json*",): _yelp,
    ("*_item2attributes.json",): _sequences,
}
"""The files that a published data set is known by, and the function that reads them."""


def _find(folder: Path, pattern: str) -> Path | None:
    """The file that matches. Of a file and its archive, such as x.csv and x.csv.7z, the former."""
    found = sorted(x for x in folder.glob(pattern) if x.is_file())
    if others := [each for each in found if not each.name.startswith(found[0].name)]:
        raise GraftrecError(
            f"{folder} has both {found[0].name} and {others[0].name}. Keep one data set in it."
        )
    return next(iter(found), None)


def _leading(path: Path, *names: str) -> pd.DataFrame:
    """The first columns of a table, under these names."""
    frame = read_table(path, "").frame
    if frame.shape[1] < len(names):
        raise GraftrecError(f"{path} should start with the columns {', '.join(names)}.")
    return frame.iloc[:, : len(names)].set_axis(names, axis=1)


def _columns(path: Path, *names: str) -> pd.DataFrame:
    """These columns of a table, which must all be there."""
    table = read_table(path, "")
    if missing := [name for name in names if named(table, name) is None]:
        raise GraftrecError(
            f"{path} is named like a published file, but has no column {quote(missing[0])}.\n"
            "  Call your own tables events.csv, users.csv and items.csv."
        )
    return table.frame[[named(table, name) for name in names]].set_axis(names, axis=1)


def _own_tables(folder: Path) -> Tables:
    """Files that are named for their role. With no such events file, the only other table."""
    files = sorted(x for x in folder.iterdir() if x.is_file() and _TABLES & set(x.suffixes))
    events, users, items = (_with_role(files, role) for role in TABLE_NAMES)
    others = [each for each in files if each not in (users, items)]
    if events is None and len(others) != 1:
        raise GraftrecError(
            f"cannot tell which file in {folder} has the events. It has "
            f"{examples([x.name for x in files], 10) or 'no tables'}.\n"
            "  Call it events.csv, and any feature tables users.csv and items.csv."
        )
    return Tables(events or others[0], users, items)


def _with_role(files: list[Path], role: str) -> Path | None:
    found = [each for each in files if plain(each.name.partition(".")[0]) in TABLE_NAMES[role]]
    if len(found) > 1:
        raise GraftrecError(f"both {found[0]} and {found[1].name} could be the {role}. Move one.")
    return next(iter(found), None)
