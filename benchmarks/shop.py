"""The generated shop on which features are timed, and the peers and floors that go beside them."""

import os
import sqlite3
import tempfile
import warnings
from collections.abc import Callable
from contextlib import closing
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import pandas as pd
import scipy.linalg
import scipy.sparse as sp

import graftrec
from benchmarks.accuracy import implicit_als
from benchmarks.measuring import GRAFTREC, Cost, process_cost
from benchmarks.splits import generated_shop, write

ASKED = 200
"""How many users get lists, and how many items get similar items, at either size."""


def _sqlite(path: Path, events: pd.DataFrame | None = None) -> pd.DataFrame:
    with closing(sqlite3.connect(path)) as database:
        if events is not None:
            events.to_sql("events", database, index=False)
        return pd.read_sql("select * from events", database)


FORMATS = {
    "csv": (partial(pd.DataFrame.to_csv, index=False), partial(pd.read_csv, engine="pyarrow")),
    "csv.gz": (partial(pd.DataFrame.to_csv, index=False), partial(pd.read_csv, engine="pyarrow")),
    "parquet": (pd.DataFrame.to_parquet, pd.read_parquet),
    "jsonl": (
        partial(pd.DataFrame.to_json, orient="records", lines=True),
        partial(pd.read_json, lines=True),
    ),
    "db": (lambda events, path: _sqlite(path, events), _sqlite),
    "xlsx": (
        partial(pd.DataFrame.to_excel, index=False),
        partial(pd.read_excel, engine="calamine"),
    ),
}
"""How pandas writes and reads each kind of file."""


def _matrix(events: pd.DataFrame) -> sp.csr_matrix:
    pairs = events["user"].factorize()[0], events["item"].factorize()[0]
    return sp.csr_matrix((np.ones(len(events), np.float32), pairs)).sign()


class Shop:
    """A folder of files, with a user for every 20 events and an item for every 20."""

    FIT = "fit events.csv --users users.csv --items items.csv -q -o model.graft"

    def __init__(self, folder: Path, events: int) -> None:
        shop = generated_shop(events, events // 20, events // 20, seed=1)
        log, users, items = self.tables = shop["events"], shop["users"], shop["items"]
        some = log[["user"]].drop_duplicates().sample(min(ASKED, events // 40), random_state=0)
        picks = log[["item"]].drop_duplicates().sample(len(some), random_state=0)
        self.users, self.items = (
            some["user"].astype(str).tolist(),
            picks["item"].astype(str).tolist(),
        )
        test = some.sample(10 * len(some), replace=True, random_state=0)
        test["item"] = log["item"].sample(len(test), random_state=0).to_numpy()
        files = {
            "some-users": some,
            "some-items": picks,
            "new-users": users.merge(some).eval("user = -1 - user"),
            "new-items": items.merge(picks).eval("item = -1 - item"),
            "history": log.merge(some).eval("user = -1 - user"),
            "test": test,
            "ten": test[:10].assign(timestamp=log["timestamp"].max() + 60),
        }
        self.folder = write(shop | files, folder.absolute())
        self.commands: dict[str, Cost] = {}

    def events_as(self, suffix: str) -> Path:
        if not (path := self.folder / f"events.{suffix}").exists():
            FORMATS[suffix][0](self.tables[0], path)
        return path

    def run(self, arguments: str) -> Cost:
        """Run a command in the shop's folder, once. MODEL and EMPTY stand for paths."""
        if arguments not in self.commands:
            with tempfile.TemporaryDirectory() as empty:
                paths = {"MODEL": "MODEL" in arguments and self.model_file, "EMPTY": empty}
                command = [*GRAFTREC, *(paths.get(each, each) for each in arguments.split())]
                self.commands[arguments] = process_cost(command, self.folder)
        return self.commands[arguments]

    @property
    def model_file(self) -> Path:
        """A default model. One from an earlier run is used, unless the fit itself is timed."""
        if not (path := self.folder / "model.graft").exists():
            self.run(self.FIT)
        return path

    @cached_property
    def model(self) -> graftrec.Recommender:
        return graftrec.load(self.model_file)

    @cached_property
    def liked(self) -> sp.csr_matrix:
        return _matrix(self.tables[0])

    @cached_property
    def als(self) -> object:
        return implicit_als(self.liked)

    @property
    def references(self) -> dict[str, Callable[[], object]]:
        """The work of each peer and floor."""
        asked, events = np.arange(len(self.users)), self.tables[0]
        return {
            f"pandas reads {suffix}": lambda x=suffix: _matrix(FORMATS[x][1](self.events_as(x)))
            for suffix in FORMATS
        } | {
            "iALS, 2 iterations": lambda: implicit_als(_matrix(events)),
            "iALS at width 128": lambda: implicit_als(self.liked, 128, 12),
            "iALS, a grid of 4": lambda: [
                implicit_als(self.liked, x, 12) for x in (64, 64, 128, 256)
            ],
            "ItemKNN": self._item_knn,
            "a dense inverse": self._inverse,
            "two fits and evaluations of each": self._fits,
            "implicit recommends": lambda: self.als.recommend(asked, self.liked[asked]),
            "implicit's similar items": lambda: self.als.similar_items(asked),
            "read the model file": lambda: self.model_file.read_bytes(),
            "copy the model file": self._copy,
            "nothing": lambda: None,
        }

    def _item_knn(self) -> None:
        from implicit.nearest_neighbours import CosineRecommender

        with warnings.catch_warnings(action="ignore"):  # It complains of a matrix of its own.
            CosineRecommender(100).fit(_matrix(self.tables[0]).astype(float), show_progress=False)

    def _inverse(self) -> None:
        gram = (self.liked.T @ self.liked + sp.eye(self.liked.shape[1], dtype="f4")).toarray()
        scipy.linalg.inv(gram, overwrite_a=True, check_finite=False, assume_a="pos")

    def _fits(self) -> None:
        for name in ["lightgcn:epochs=2", "popular"] * 2:
            graftrec.fit(self.tables[0], model=name, validate="none", quiet=True).recommend()

    def _copy(self) -> None:
        with (self.folder / "copy").open("wb") as file:
            file.write(self.model_file.read_bytes())
            os.fsync(file.fileno())
