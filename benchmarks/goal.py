"""How well `--goal buy` predicts the purchases of the next two weeks, in several periods.

EVENTS has the columns visitor, item, event (view, cart or buy) and timestamp, in that order. Each
period is predicted from all events before it, and only first purchases by known visitors count.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

import graftrec
from benchmarks.folders import ndcg
from benchmarks.measuring import print_header, print_row

PERIOD = 14 * 86_400
HAND_WEIGHTS = [{"view": 1, "cart": 3, "buy": 5}, {"view": 1, "cart": 10, "buy": 10}]


def not_bought(rows: pd.DataFrame, bought: pd.DataFrame) -> pd.DataFrame:
    pairs = pd.MultiIndex.from_frame(rows[["user", "item"]])
    return rows[~pairs.isin(pd.MultiIndex.from_frame(bought[["user", "item"]]))]


def accuracies(train: pd.DataFrame, test: pd.DataFrame) -> list[float]:
    """The NDCG@10 of the goal, of the latest items that were not bought, and of HAND_WEIGHTS."""
    users, bought = test["user"].unique(), train.query("event == 'buy'")[["user", "item"]]
    latest = train.sort_values("timestamp", ascending=False).drop_duplicates(["user", "item"])
    latest = not_bought(latest, bought)
    lists = [
        graftrec.fit(train, goal="buy", quiet=True).recommend(users),
        latest.assign(rank=latest.groupby("user").cumcount() + 1),
    ]
    for weights in HAND_WEIGHTS:
        model = graftrec.fit(train, weights=weights, repeats=True, quiet=True)
        lists.append(model.recommend(users, exclude=bought))
    return [ndcg(each, test) for each in lists]


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("events", type=Path)
    parser.add_argument("--periods", type=int, default=4)
    args = parser.parse_args(argv)

    events = pd.read_csv(args.events).set_axis(["user", "item", "event", "timestamp"], axis=1)
    weights = ("weights of " + ", ".join(map(str, each.values())) for each in HAND_WEIGHTS)
    print_header("weeks before the end", "buyers", "`--goal buy`", "recently viewed", *weights)
    age, rows, buyers = (events["timestamp"].max() - events["timestamp"]) // PERIOD, [], []
    for period in range(args.periods):
        train, later = events[age > period], events[(age == period) & (events["event"] == "buy")]
        test = not_bought(later[later["user"].isin(train["user"])], train.query("event == 'buy'"))
        rows.append(accuracies(train, test))
        buyers.append(test["user"].nunique())
        print_row(f"{2 * period} to {2 * period + 2}", buyers[-1], *(f"{x:.3f}" for x in rows[-1]))
    print_row("All", sum(buyers), *(f"{x:.3f}" for x in np.average(rows, 0, buyers)))
