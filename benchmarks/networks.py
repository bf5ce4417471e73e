"""Which graph network serves `auto` best. It reads validation figures only, never test rows.

Each cell has the network alone, the blend, the blend on a list of new items, and the fit's seconds.
"""

import argparse
import logging
import time

from splits import Split

import graftrec

NETWORKS = ["lightgcn", "lightgcn-features", "atgcn", "graphtransfer,side=ease"]


def cell(split: Split, network: str) -> str:
    started = time.perf_counter()
    tables = split.train, split.users, split.items
    model = graftrec.fit(
        *tables, model=f"auto:network={network}", validate=split.validate, quiet=True
    )
    seconds, result = time.perf_counter() - started, model.card.validation
    [new] = (x.without + x.gain.mean for x in result.worth if "new items" in x.lists)
    return f"{result.single_ndcg['network']:.4f} / {result.ndcg:.4f} / {new:.4f} / {seconds:.0f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("splits", nargs="+", type=Split.read, help="each with items.csv")
    args = parser.parse_args()
    logging.getLogger("graftrec").setLevel(logging.ERROR)

    print("| split |", " | ".join(f"`{name}`" for name in NETWORKS), "|")
    print("|---" * (len(NETWORKS) + 1) + "|")
    for split in args.splits:
        cells = " | ".join(cell(split, network) for network in NETWORKS)
        print(f"| {split.name} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
