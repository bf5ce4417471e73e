"""How much of a model's NDCG@10 one set of vectors keeps, by three methods of distillation."""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import torch

import graftrec
from benchmarks.folders import Split, ndcg
from benchmarks.measuring import print_header, print_row
from graftrec.model.distillation import LIST_LENGTH, Embeddings
from graftrec.model.exporting import WIDTH
from graftrec.scoring import ItemFilter, Query
from graftrec.scoring.topk import blocks, top_k


def least_squares(
    model: graftrec.Recommender, split: Split, args: argparse.Namespace
) -> Embeddings:
    """What `export` writes, with a row for each user and item of `model`."""
    with tempfile.TemporaryDirectory() as folder:
        graftrec.export(model, folder)
        return exported(model, Path(folder))


def cross_fusion(model: graftrec.Recommender, split: Split, args: argparse.Namespace) -> Embeddings:
    """GraphTransfer, whose side is a truncated SVD of the model's lists."""
    options = {"side": "saved", "side_model": str(split.model_in(args.models)), "dim": WIDTH}
    options |= {"epochs": args.epochs, "lambda1": args.lambdas, "lambda2": args.lambdas}
    student = graftrec.fit(split.train, model="graphtransfer", options=options, validate="none")
    with tempfile.TemporaryDirectory() as folder:
        graftrec.export(student, folder)
        return exported(model, Path(folder))


def listwise(model: graftrec.Recommender, split: Split, args: argparse.Namespace) -> Embeddings:
    """Cross-entropy between a softmax over all unseen items and the model's squared scores."""
    query = Query.from_dataset(model.data, np.arange(len(model.data.users)))
    top = model.combiner.rank(query, ItemFilter(query.history), LIST_LENGTH)
    listed, shares = torch.tensor(top.items).long(), torch.tensor(top.scores).square()
    shares /= shares.sum(1, keepdim=True)
    torch.manual_seed(0)
    users, items = (torch.nn.Parameter(0.05 * torch.randn(x, WIDTH)) for x in model.data.shape)
    optimizer = torch.optim.AdamW([users, items], 0.03, weight_decay=0.02, fused=True)
    for _ in range(args.epochs):
        for rows in torch.randperm(len(users)).split(256):
            scores = users[rows] @ items.T
            scores[query.history[rows.numpy()].nonzero()] = -1e4
            loss = -(scores.log_softmax(1).gather(1, listed[rows]) * shares[rows]).sum(1).mean()
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
    return Embeddings(users.detach().numpy(), items.detach().numpy())


METHODS = {each.__name__: each for each in (least_squares, listwise, cross_fusion)}


def exported(model: graftrec.Recommender, folder: Path) -> Embeddings:
    def table(side: str, ids: pd.Index) -> np.ndarray:
        rows = pd.read_parquet(folder / f"{side}s.parquet")
        vectors = pd.DataFrame(np.stack(rows["vector"]), rows[side].astype(str))
        return vectors.reindex(ids, fill_value=0).to_numpy(np.float32)

    return Embeddings(table("user", model.data.users.ids), table("item", model.data.items.ids))


def accuracy(model: graftrec.Recommender, lists: np.ndarray, test: pd.DataFrame) -> float:
    """The NDCG@10 of a row of item numbers for each of the model's users."""
    users, places = np.nonzero(lists >= 0)
    ids = {"user": model.data.users.ids[users], "item": model.data.items.ids[lists[users, places]]}
    return ndcg(pd.DataFrame(ids | {"rank": places + 1}), test)


def measure(split: Split, args: argparse.Namespace) -> None:
    model = graftrec.load(split.model_in(args.models))
    query = Query.from_dataset(model.data, np.arange(len(model.data.users)))
    is_cold = split.candidates is not None
    allowed = model.data.items.ids.isin(split.candidates["item"]) if is_cold else None
    unseen = ItemFilter(query.history, allowed)
    whole = accuracy(model, model.combiner.rank(query, unseen, 10).items, split.test)
    for name in args.methods:
        if is_cold and name != "least_squares":
            continue  # The others learn only from the main lists, which hold few cold items.
        started = time.process_time()
        users, items = METHODS[name](model, split, args)
        seconds = time.process_time() - started
        lists = [
            top_k(users[rows] @ items.T, 10, within=unseen[rows]).items
            for rows in blocks(*model.data.shape)
        ]
        kept = accuracy(model, np.vstack(lists), split.test)
        print_row(split.folder.name, name, f"{kept:.4f}", f"{kept / whole:.1%}", f"{seconds:.0f}")


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("splits", nargs="+", type=Split.read)
    parser.add_argument("--models", type=Path, required=True, help="from accuracy --keep")
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=[*METHODS])
    parser.add_argument("--epochs", type=int, default=10)
    parser.add_argument("--lambdas", type=float, default=4, help="cross fusion's two weights")
    args = parser.parse_args(argv)
    print_header("split", "method", "NDCG@10", "share of the model's", "CPU s")
    for split in args.splits:
        measure(split, args)
