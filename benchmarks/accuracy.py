"""A model's accuracy, fit time, peak memory and list time on each split.

`fit` is a whole process, with nothing set but the kind of validation, and --repeats for sessions.
List time is that of the top 10 for up to 5,000 users, from a freshly loaded model.
"""

import argparse
import json
import subprocess
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import scipy.sparse as sp
from threadpoolctl import threadpool_limits

import graftrec
from benchmarks.folders import Split, metrics
from benchmarks.measuring import GRAFTREC, Cost, best_time, print_header, print_row, process_cost

TIMED_USERS = 5000
SIDE_TABLES = ("users", "items", "user-links", "item-links")


def fit(split: Split, path: Path, without: list[str], *flags: str) -> Cost:
    """Save a model of the split at `path`, `without` some side tables or item columns."""
    files = (x for x in split.folder.iterdir() if x.stem in SIDE_TABLES and x.stem not in without)
    tables = [f"--{x.stem}={x}" for x in files]
    given = [f"--validate={split.validate}", *["--repeats"] * (split.history is not None), *flags]
    if split.items is not None:
        given += [f"--feature={x}=ignore" for x in split.items.columns.intersection(without)]
    return process_cost(
        [*GRAFTREC, "fit", split.folder / "train.csv", *tables, *given, "-qo", path]
    )


def implicit_als(liked: sp.csr_array, factors: int = 64, iterations: int = 2) -> object:
    from implicit.als import AlternatingLeastSquares

    with threadpool_limits(1, "blas"):  # As implicit asks: it runs threads of its own.
        model = AlternatingLeastSquares(factors, iterations=iterations, random_state=0)
        model.fit(sp.csr_matrix(liked), show_progress=False)
    return model


def at_best_threads(clock: Callable[[], float]) -> float:
    """The lesser time with one BLAS thread and with all, since either may suit implicit."""
    with threadpool_limits(1, "blas"):
        alone = clock()
    return min(alone, clock())


def list_times(path: Path) -> tuple[float, float]:
    """The seconds of graftrec and of implicit, for the same sample of known users."""
    data = graftrec.load(path).data
    users = np.sort(np.random.default_rng(0).permutation(data.active_users)[:TIMED_USERS])
    ids, liked = data.users.ids[users], sp.csr_matrix(data.liked[users])
    ours = min(best_time(partial(graftrec.load(path).recommend, ids), 1) for _ in range(3))
    peer = partial(implicit_als(data.liked, iterations=1).recommend, users, liked, N=10)
    return ours, at_best_threads(partial(best_time, peer, enough=5))


def run_peers(python: str, *arguments: object) -> dict:
    """Run peers.py in the peers' own environment, and return what it found."""
    command = [Path(python).absolute(), "-m", "benchmarks.peers", *map(str, arguments)]
    printed = subprocess.check_output(command, cwd=Path(__file__).parents[1])
    return json.loads(printed.splitlines()[-1])


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("splits", nargs="+", type=Path)
    parser.add_argument("--model", action="append", help="may be repeated; default: auto")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--encoder", help="as for fit")
    parser.add_argument("--without", nargs="+", default=[], help="side tables or item columns")
    parser.add_argument("--keep", type=Path, help="a folder to keep the models in")
    parser.add_argument("--no-list-time", action="store_true", help="then implicit is not needed")
    parser.add_argument("--peers", help="a Python that has peers.txt installed: tune the peers too")
    parser.add_argument("--only", nargs="+", default=[], metavar="PEER")
    args = parser.parse_args(argv)

    scores = "NDCG@10", "Recall@20", "MRR@20"
    times = ["lists, s", "list time / implicit's"] * (not args.no_list_time)
    print_header("split", "model", *scores, "validation NDCG@10", "fit, s", "peak GB", *times)
    peers, flags = [], [f"--seed={args.seed}", *[f"--encoder={args.encoder}"] * bool(args.encoder)]
    for split in map(Split.read, args.splits):
        for name in args.model or ["auto"]:
            with tempfile.TemporaryDirectory() as scratch:
                (folder := args.keep or Path(scratch)).mkdir(parents=True, exist_ok=True)
                path = split.model_in(folder, name)
                cost = fit(split, path, args.without, f"--model={name}", *flags)
                model = graftrec.load(path)
                request = {"history": split.history, "only": split.candidates}
                picks = model.recommend(split.test["user"], 20, **request)
                found = metrics(picks.astype({"user": str, "item": str}), split.test)
                cells = [f"{found[each]:.4f}" for each in scores]
                cells += [f"{x.ndcg:.4f}" if (x := model.card.validation) else ""]
                cells += [f"{cost.seconds:.0f}", f"{cost.megabytes / 1e3:.1f}"]
                if times:
                    ours, peer = list_times(path)
                    cells += [f"{ours:.2f}", f"{ours / peer:.2f}"]
            print_row(split.folder.name, f"`{name}`", *cells)
        if args.peers and split.history is None:
            tuned = run_peers(args.peers, "tune", split.folder.absolute(), *args.only)
            peers += [(split.folder.name, *each) for each in tuned.items()]
    if peers:
        print()
        print_header("split", "peer", *scores, "tuning, s", "chosen")
    for folder, name, found in peers:
        cells = (f"{found[each]:.4f}" for each in scores)
        print_row(folder, name, *cells, f"{found['seconds']:.0f}", found["options"])
