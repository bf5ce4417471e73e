"""A folder that holds a split, and metrics that share no code with graftrec."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

KINDS = ("random", "time", "last", "cold-items", "cold-users")


def read(path: Path) -> pd.DataFrame | None:
    return pd.read_csv(path, dtype={"user": str, "item": str}) if path.exists() else None


@dataclass(frozen=True)
class Split:
    """The tables of a folder whose name ends in the kind of split, such as ml-1m-time."""

    folder: Path
    train: pd.DataFrame
    test: pd.DataFrame
    users: pd.DataFrame | None
    items: pd.DataFrame | None
    candidates: pd.DataFrame | None
    """The only items to rank, where the split holds out whole items."""
    history: pd.DataFrame | None
    """The test sessions so far, which are given at request time."""

    @classmethod
    def read(cls, folder: str | Path) -> "Split":
        names = "train", "test", "users", "items", "candidates", "history"
        split = cls(Path(folder), *(read(Path(folder, f"{name}.csv")) for name in names))
        if split.train is None or split.test is None:
            raise SystemExit(f"{folder} needs a train.csv and a test.csv")
        return split

    @property
    def kind(self) -> str:
        return next((each for each in KINDS if self.folder.name.endswith(each)), "random")

    def model_in(self, models: Path, name: str = "auto") -> Path:
        """Where `accuracy --keep` saves the model of this split."""
        return models / f"{self.folder.name}.{name}.graft"

    @property
    def validate(self) -> str:
        """The kind of validation that `fit` is told to use."""
        return self.kind if self.kind in ("time", "last") else "random"


def metrics(picks: pd.DataFrame, test: pd.DataFrame) -> dict[str, float]:
    """Means over the users of `test`, from rows of user, item and rank. No list scores 0."""
    wanted = test[["user", "item"]].drop_duplicates()
    counts, hits = wanted["user"].value_counts(), picks[picks["rank"] <= 20].merge(wanted)
    gains = ((hits["rank"] <= 10) / np.log2(hits["rank"] + 1)).groupby(hits["user"]).sum()
    ideal = (1 / np.log2(np.arange(2, 12))).cumsum()[counts.clip(upper=10) - 1]
    by_user = {
        "NDCG@10": gains / pd.Series(ideal, counts.index),
        "Recall@20": hits["user"].value_counts() / counts,
        "MRR@20": 1 / hits.groupby("user")["rank"].min(),
    }
    return {name: float(each.sum()) / len(counts) for name, each in by_user.items()}


def ndcg(picks: pd.DataFrame, test: pd.DataFrame) -> float:
    return metrics(picks, test)["NDCG@10"]
