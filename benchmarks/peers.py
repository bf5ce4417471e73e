"""Tune the peers on a split, or time RecTools's SASRec, and print JSON.

Other commands run it in the environment of peers.txt, so it does not import graftrec.
"""

import json
import sys
import time
import warnings
from dataclasses import replace

import numpy as np
import pandas as pd
import scipy.sparse as sp
from pytorch_lightning.callbacks import LambdaCallback

from benchmarks.folders import Split, metrics
from benchmarks.peer_models import PEERS, Rows, Scores, sasrec_model

K, MAX_TUNING_USERS = 20, 6000


def one_hot(table: pd.DataFrame | None, ids: pd.Index) -> sp.csr_matrix | None:
    """Numbers by decile, descriptions by word, lists by member. Unshared tokens are dropped."""
    if table is None:
        return None
    tokens = []
    for name, cells in table.set_index(table.columns[0]).reindex(ids).items():
        if cells.dtype.kind in "if":
            cells = pd.qcut(cells, 10, labels=False, duplicates="drop")
        parts = cells.dropna().astype(str).str.split(" " if name == "description" else "|")
        tokens.append(f"{name}=" + parts.explode())
    shared = pd.concat(tokens).loc[lambda each: each.duplicated(keep=False)]
    codes, names = pd.factorize(shared)
    entries = np.ones(len(codes), np.float32), (ids.get_indexer(shared.index), codes)
    return sp.csr_matrix(entries, (len(ids), len(names))).sign()


def numbered(split: Split) -> tuple[Rows, pd.DataFrame]:
    """The training rows, and the test rows."""
    users, items = (
        pd.Index(pd.concat([split.train[key], split.test[key]]).unique())
        for key in ("user", "item")
    )
    train, test = (
        rows.assign(user=users.get_indexer(rows["user"]), item=items.get_indexer(rows["item"]))
        for rows in (split.train, split.test)
    )
    features = one_hot(split.users, users), one_hot(split.items, items)
    return Rows(split.kind, train, (len(users), len(items)), *features), test


def for_tuning(rows: Rows) -> tuple[Rows, pd.DataFrame]:
    """Cut the training rows as the split cut the whole."""
    kind, events, rng = rows.kind, rows.events, np.random.default_rng(1)
    if kind == "time":
        held = events["timestamp"] > events["timestamp"].quantile(0.9)
    elif kind == "last":
        held = ~events.duplicated("user", keep="last") & events.duplicated("user")
    elif kind == "random":
        held = rng.random(len(events)) < 0.1
    else:
        owners = events["item" if kind == "cold-items" else "user"]
        held = (rng.random(owners.max() + 1) < 0.15)[owners]
    users = events["user"][held].unique()
    if kind != "cold-users":
        users = np.intersect1d(users, events["user"][~held])
    judged = events["user"].isin(rng.permutation(users)[:MAX_TUNING_USERS])
    return replace(rows, events=events[~held]), events[held & judged]


def accuracy(scores: Scores, rows: Rows, truth: pd.DataFrame) -> dict[str, float]:
    users, lists = truth["user"].unique(), []
    pool = (truth if rows.kind == "cold-items" else rows.events)["item"].unique()
    for batch in np.array_split(users, -(-len(users) // 256)):
        block = np.array(scores(batch), np.float32)
        block[rows.matrix[batch].nonzero()] = -np.inf
        block = -block[:, pool]
        best = np.argpartition(block, K, axis=1)[:, :K]
        order = np.take_along_axis(block, best, axis=1).argsort(axis=1)
        lists.append(pool[np.take_along_axis(best, order, axis=1)])
    picks = pd.DataFrame({"user": users.repeat(K), "item": np.vstack(lists).ravel()})
    return metrics(picks.assign(rank=np.arange(len(picks)) % K + 1), truth)


def tune(split: Split, *names: str) -> dict:
    """Choose each peer's options on a slice of the training rows, then fit it on all of them."""
    (rows, test), results = numbered(split), {}
    part, held = for_tuning(rows)
    for name, peer in PEERS[split.kind].items():
        if names and name not in names:
            continue
        started, fit = time.perf_counter(), peer.fit_for_tuning or peer.fit
        best = max(peer.grid, key=lambda each: accuracy(fit(part, *each), part, held)["NDCG@10"])
        results[name] = {"seconds": time.perf_counter() - started, "options": str(best)}
        results[name] |= accuracy(peer.fit(rows, *best), rows, test)
    return results


def sasrec_epoch(split: Split, length: str, steps: str, loss: str) -> dict:
    """The median of `steps` steps times the steps of an epoch, and the events of an epoch."""
    rows, ends = numbered(split)[0], []
    clock = LambdaCallback(on_train_batch_end=lambda *_: ends.append(time.perf_counter()))
    training = {"max_steps": int(steps) or -1, "callbacks": [clock]}
    model = sasrec_model(1, int(length), 0.2, loss, **training)
    model.fit(rows.for_rectools())
    seconds = np.median(np.diff(ends)) * model.fit_trainer.num_training_batches
    return {
        "seconds": seconds,
        "events": int((rows.matrix.getnnz(1) - 1).clip(0, int(length)).sum()),
    }


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    job, folder, *arguments = sys.argv[1:]
    work = {"tune": tune, "sasrec-epoch": sasrec_epoch}[job]
    print(json.dumps(work(Split.read(folder), *arguments)))
