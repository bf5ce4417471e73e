"""Build the splits from the publishers' files, and generate events of any size.

The rows are chosen here and not by graftrec, so that they stay the same from version to version.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import graftrec
from graftrec.io.sources import read_table
from graftrec.studies.papers.datasets import find_tables

Tables = dict[str, pd.DataFrame]
"""By the name of their file. "events" has yet to be divided into "train" and "test"."""


def _table(folder: Path, pattern: str, *names: str) -> pd.DataFrame:
    """A file that may be compressed, as text, with `names` for its first columns if given."""
    frame = read_table(min(folder.glob(pattern)), "events").frame
    return frame.iloc[:, : len(names)].set_axis(names, axis=1) if names else frame


def _lines(folder: Path, pattern: str) -> pd.Series:
    """The words of each line."""
    return pd.read_table(min(folder.glob(pattern)), header=None, dtype=str)[0].str.split()


def _pairs(users: pd.Series | pd.Index, lines: pd.Series) -> pd.DataFrame:
    return pd.DataFrame({"user": users, "item": lines.str[1:]}).explode("item").dropna()


def movielens(folder: Path) -> Tables:
    found = find_tables(folder, folder.name)
    events = _table(folder, found.events.name, "user", "item", "rating", "timestamp")
    year = found.items["title"].str.extract(r"\((\d{4})\)")[0].fillna("0").astype(int)
    era = "y" + year.where(year >= 1990, year // 10 * 10).astype(str)
    # A letter keeps a code from being read as a quantity.
    codes = {x: x[0] + found.users[x] for x, kind in found.kinds.items() if kind == "category"}
    return {
        "events": events.astype({"timestamp": int}),
        "users": found.users.assign(**codes),
        "items": found.items.drop(columns="title").assign(era=era),
    }


def amazon(folder: Path) -> Tables:
    found = find_tables(folder, folder.name)
    codes = found.items["attributes"].str.replace(r"(\d+)", r"a\1", regex=True)
    return {"events": found.events, "items": found.items.assign(attributes=codes)}


def amazon_titles(folder: Path) -> Tables:
    tables = amazon(folder)
    titles = _table(folder, "titles.csv", "item", "title")
    return tables | {"items": tables["items"].astype({"item": str}).merge(titles)}


def lastfm_friends(folder: Path) -> Tables:
    return {
        "events": _table(folder, "listens.csv", "user", "item"),
        "user-links": _table(folder, "friends.csv", "source", "target"),
    }


def lastfm_vectors(folder: Path) -> Tables:
    artists = pd.read_parquet(folder / "artists.parquet")
    vectors = artists.filter(like="vector").map(lambda x: str(x.astype(float).round(5).tolist()))
    items = pd.concat([artists["itemID"].astype(str).rename("item"), vectors], axis=1)
    return {"events": _table(folder, "listens.csv", "user", "item"), "items": items}


def citeulike(folder: Path) -> Tables:
    """Line n is user or item n, and holds a count and then ids."""
    saved, tags = _lines(folder, "users.dat"), _lines(folder, "item-tag.dat")
    named = tags.map(lambda words: "|".join(f"t{each}" for each in words[1:]))
    items = pd.DataFrame({"item": tags.index.astype(str), "tags": named})
    return {"events": _pairs(saved.index.astype(str), saved), "items": items}


def online_retail(folder: Path) -> Tables:
    rows = _table(folder, "[Oo]nline?[Rr]etail.*").replace("", None)
    rows = rows[rows["CustomerID"].notna() & (rows["Quantity"].astype(float) > 0)]
    seconds = pd.to_datetime(rows["InvoiceDate"]).dt.as_unit("s").astype(int)
    rows = rows.assign(user=rows["CustomerID"], item=rows["StockCode"], timestamp=seconds)
    described = {"description": ("Description", "first"), "price": ("UnitPrice", "first")}
    return {
        "events": rows,
        "users": rows.groupby("user", as_index=False).agg(country=("Country", "first")),
        "items": rows.groupby("item", as_index=False).agg(**described),
    }


def epinions(folder: Path) -> Tables:
    names = "user", "item", "category", "rating", "helpfulness", "timestamp"
    rows = _table(folder, "rating_with_timestamp.csv*", *names).astype({"timestamp": int})
    items = rows.assign(category="c" + rows["category"]).drop_duplicates("item")
    return {"events": rows, "items": items[["item", "category"]]}


def gowalla(folder: Path) -> Tables:
    parts = {name: _lines(folder, f"{name}.txt*") for name in ("train", "test")}
    return {name: _pairs(lines.str[0], lines) for name, lines in parts.items()}


def diginetica(folder: Path) -> Tables:
    """Each click of a test session but its first is a user, whose history is the clicks before."""
    parts = (_table(folder, f"{name}.csv*", "user", "item") for name in ("train", "test"))
    train, clicks = (x.assign(timestamp=x.groupby("user").cumcount() + 1) for x in parts)
    clicks["case"] = clicks["user"] + "-" + clicks["timestamp"].astype(str)
    both = clicks.merge(clicks, on="user", suffixes=(" asked", ""))
    both = both.assign(user=both["case asked"], ahead=both["timestamp asked"] - both["timestamp"])
    test = both[(both["ahead"] == 0) & (both["timestamp"] > 1)][["user", "item"]]
    return {"train": train, "test": test, "history": both[both["ahead"] > 0][train.columns]}


def generated_shop(events: int, users: int, items: int, seed: int = 0) -> Tables:
    """Generated purchases over 100 days: users and items have long tails, and tastes are groups."""
    rng, groups = np.random.default_rng(seed), min(100, items // 20)

    def long_tail(size: int) -> np.ndarray:
        odds = np.arange(1, size + 1) ** -0.8
        return rng.choice(size, events, p=odds / odds.sum())

    activity, tastes = rng.lognormal(size=users), rng.integers(groups, size=(users, 3))
    user = rng.choice(users, events, p=activity / activity.sum())
    liked = long_tail(items // groups) * groups + tastes[user, rng.integers(3, size=events)]
    item = np.where(rng.random(events) < 0.7, liked, long_tail(items))
    # A user comes on ten days, and what they take on one of them is a basket.
    day = rng.integers(100, size=(users, 10))[user, rng.integers(10, size=events)]
    # Shuffled, so that an id says nothing of its item's group or popularity.
    ids, number = rng.permutation(items), pd.Series(np.arange(items))
    catalogue = {
        "item": ids,
        "title": "Product " + number.astype(str),
        "category": "c" + (number % groups // 2).astype(str),
        "brand": [f"b{each}" for each in rng.integers(groups, size=items)],
        "price": rng.uniform(1, 100, items).round(2),
    }
    log = {"user": user, "item": ids[item], "timestamp": 1_700_000_000 + 86_400 * day}
    return {
        "events": pd.DataFrame(log).sort_values("timestamp", kind="stable", ignore_index=True),
        "users": pd.DataFrame({"user": range(users), "region": [f"r{x}" for x in tastes[:, 0]]}),
        "items": pd.DataFrame(catalogue).sort_values("item"),
    }


DATA_SETS = {
    "ml-100k": (movielens, ["random", "last"]),
    "ml-1m": (movielens, ["random", "time", "last", "cold-items", "cold-users"]),
    "online-retail": (online_retail, ["time"]),
    "amazon-beauty": (amazon, ["random", "last", "cold-items"]),
    "amazon-toys": (amazon, ["random", "last"]),
    "citeulike-a": (citeulike, ["random", "cold-items"]),
    "epinions": (epinions, ["random"]),
    "gowalla": (gowalla, ["random"]),
    "diginetica": (diginetica, ["last"]),
    "lastfm-friends": (lastfm_friends, ["random", "cold-users"]),
    "lastfm-vectors": (lastfm_vectors, ["random", "cold-items"]),
    "amazon-beauty+titles": (amazon_titles, ["cold-items"]),
}
"""Each one's reader, and the kinds of split that are made of it. A "+" ends its folder's name."""


def divided(kind: str, seed: int, events: pd.DataFrame, **features: pd.DataFrame) -> Tables:
    """The files of a split. Only a user's first event with each item is kept."""
    rng, is_timed = np.random.default_rng(seed), "timestamp" in events
    events = events.sort_values("timestamp", kind="stable") if is_timed else events
    events = events.filter(["user", "item", "timestamp"]).drop_duplicates(["user", "item"])
    if kind == "random":
        held = rng.random(len(events)) < 0.2
    elif kind == "time":
        held = events["timestamp"] > events["timestamp"].quantile(0.9)
    elif kind == "last":
        later = events.groupby("user").cumcount(ascending=False)
        events = events if is_timed else events.assign(timestamp=1000 - later)
        held = (later == 0) & events.duplicated("user")
    else:
        numbers, ids = events["item" if kind == "cold-items" else "user"].factorize(sort=True)
        held = (rng.random(len(ids)) < 0.2)[numbers]
    train, test = events[~held], events[held]
    test = test if kind == "cold-users" else test[test["user"].isin(train["user"].unique())]
    if "items" in features:
        features["items"] = features["items"].merge(events[["item"]].drop_duplicates())
    if kind == "cold-items":
        features["candidates"] = test[["item"]].drop_duplicates().sort_values("item")
    return {"train": train, "test": test, **features}


def write(tables: Tables, folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    for name, table in tables.items():
        table.to_csv(folder / f"{name}.csv", index=False)
    return folder


def build(data: Path, output: Path, names: list[str] | None = None, seed: int = 0) -> list[Path]:
    """Write the splits of the data sets in `data`, and return their folders."""
    folders = []
    for name in names or DATA_SETS:
        (read, kinds), folder = DATA_SETS[name], data / name.partition("+")[0]
        if read is movielens and not folder.exists():
            graftrec.download(name, data)
        if not folder.exists() or (read is amazon_titles and not (folder / "titles.csv").exists()):
            print(f"left out {name}: its files are not in {folder}", file=sys.stderr)
            continue
        tables = read(folder)
        for kind in kinds:
            files = divided(kind, seed, **tables) if "events" in tables else tables
            folders.append(write(files, output / f"{name}-{kind}"))
    return folders


def build_generated(output: Path, events: int, users: int, items: int, seed: int = 0) -> Path:
    """Write a random split of generated events, and return its folder."""
    shop = generated_shop(events, users, items, seed)
    files = divided("random", seed, shop["events"][["user", "item"]])
    files["test"] = files["test"].query("user < 5000")  # Enough to measure, and quick.
    files["items"] = shop["items"][["item", "category"]]
    return write(files, output / f"generated-{events}-random")


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="has a folder for each set; MovieLens is fetched")
    parser.add_argument("output", type=Path)
    chosen = parser.add_mutually_exclusive_group()
    chosen.add_argument("--only", nargs="+", choices=DATA_SETS)
    chosen.add_argument("--generate", nargs=3, type=int, metavar=("EVENTS", "USERS", "ITEMS"))
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args(argv)
    if args.generate:
        print(build_generated(args.output, *args.generate, args.seed))
    else:
        print(*build(args.data, args.output, args.only, args.seed), sep="\n")
