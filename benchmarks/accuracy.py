"""Fit each model with default options on a split, and print its test accuracy as a table.

The folder holds train.csv and test.csv, and perhaps users.csv and items.csv.
"""

import argparse
import logging
import time
from pathlib import Path

import graftrec

UNDER_GRAPHTRANSFER = [f"graphtransfer:backbone={name}" for name in ("lr-gccf", "imp-gcn", "gin")]
COLUMNS = ["ndcg@10", "recall@20", "coverage@10"]
CHOSEN = ["epochs", "item_length", "lambda1"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("split", type=Path)
    parser.add_argument("models", nargs="*", help="default: all")
    parser.add_argument("--validate", default="random")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    logging.getLogger("graftrec").setLevel(logging.ERROR)

    paths = [args.split / f"{name}.csv" for name in ("train", "users", "items")]
    tables = [path if path.exists() else None for path in paths]
    names = args.models or [each["name"] for each in graftrec.models()] + UNDER_GRAPHTRANSFER
    print("| model |", " | ".join(COLUMNS), "| fit, s | options |")
    print("|---" * (len(COLUMNS) + 3) + "|")
    for name in names:
        started = time.perf_counter()
        model = graftrec.fit(
            *tables, model=name, validate=args.validate, seed=args.seed, quiet=True
        )
        seconds = time.perf_counter() - started
        metrics = graftrec.evaluate(model, args.split / "test.csv")
        figures = " | ".join(f"{metrics[column]:.4f}" for column in COLUMNS)
        options = model.card.options
        keys = CHOSEN if "epochs" in options else options.keys() - {"max_dense"}
        chosen = ", ".join(f"{key}={value}" for key, value in options.items() if key in keys)
        print(f"| `{name}` | {figures} | {seconds:.0f} | {chosen} |", flush=True)


if __name__ == "__main__":
    main()
