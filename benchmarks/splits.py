"""A folder with a fixed split, and a scorer that shares no code with graftrec."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

K = 10


def read(path: Path) -> pd.DataFrame | None:
    return pd.read_csv(path, dtype={"user": str, "item": str}) if path.exists() else None


@dataclass(frozen=True)
class Split:
    name: str
    train: pd.DataFrame
    test: pd.DataFrame
    users: pd.DataFrame | None
    items: pd.DataFrame | None
    candidates: pd.DataFrame | None
    """The only items to rank, where the split holds out whole items."""

    @classmethod
    def read(cls, folder: str) -> "Split":
        names = "train", "test", "users", "items", "candidates"
        return cls(Path(folder).name, *(read(Path(folder, f"{name}.csv")) for name in names))

    @property
    def kind(self) -> str:
        if self.candidates is not None:
            return "cold-items"
        if not self.test["user"].isin(self.train["user"]).any():
            return "cold-users"
        is_timed = "timestamp" in self.train
        if is_timed and self.test["timestamp"].min() >= self.train["timestamp"].max():
            return "time"
        return "random"

    @property
    def validate(self) -> str:
        return "time" if self.kind == "time" else "random"


def ndcg(picks: pd.DataFrame, test: pd.DataFrame) -> float:
    """NDCG@10 of user, item, rank rows, over every user of `test`."""
    wanted = test[["user", "item"]].drop_duplicates()
    found = picks[picks["rank"] <= K].merge(wanted)
    gains = (1 / np.log2(found["rank"] + 1)).groupby(found["user"]).sum()
    counts = wanted["user"].value_counts()
    ideal = np.cumsum(1 / np.log2(np.arange(K) + 2))[counts.clip(upper=K) - 1]
    return float((gains.reindex(counts.index, fill_value=0) / ideal).mean())
