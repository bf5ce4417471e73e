"""Lists with repeats, beside each customer's own most frequent items, on a shop's last weeks.

The file is UCI's Online Retail as CSV. Exits with status 1 if the lead is under 10%.
"""

import argparse
import logging
from pathlib import Path

import pandas as pd
from splits import ndcg

import graftrec

LEAD = 1.1
NAMES = {"CustomerID": "user", "StockCode": "item", "InvoiceDate": "time"}


def own_favourites(bought: pd.DataFrame) -> pd.DataFrame:
    """By number of bills; ties go to the latest."""
    counts = bought.groupby(["user", "item"])["time"].agg(["nunique", "max"]).reset_index()
    counts = counts.sort_values(["nunique", "max"], ascending=False)
    return counts.assign(rank=counts.groupby("user").cumcount() + 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("events", type=Path)
    parser.add_argument("--weeks", type=int, default=4)
    args = parser.parse_args()
    logging.getLogger("graftrec").setLevel(logging.ERROR)

    rows = pd.read_csv(args.events, dtype={"CustomerID": str, "StockCode": str})
    rows = rows.rename(columns=NAMES).dropna(subset="user")
    rows["time"] = pd.to_datetime(rows["time"])
    is_late = rows["time"] > rows["time"].max() - pd.Timedelta(weeks=args.weeks)
    train, bought = rows[~is_late], rows[~is_late & (rows["Quantity"] > 0)]
    test = rows[is_late & (rows["Quantity"] > 0) & rows["user"].isin(bought["user"])]

    model = graftrec.fit(train, repeats=True, quiet=True)
    ours, own = ndcg(model.recommend(test["user"]), test), ndcg(own_favourites(bought), test)
    print(f"graftrec {ours:.4f}, own most frequent items {own:.4f}: {ours / own - 1:+.1%}")
    if ours < LEAD * own:
        raise SystemExit(f"the lead is under {LEAD - 1:.0%}")


if __name__ == "__main__":
    main()
