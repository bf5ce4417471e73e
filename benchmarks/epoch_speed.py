"""Time a LightGCN epoch (width 64, 3 layers, batch 2,048, BPR) beside its peers'.

All run in this process, on the same threads and edges, with sampling and Adam included. Exits with
status 1 if ours is not --target times faster than the faster peer. With --recall, a whole default
fit must also reach that Recall@20, 200 times sooner than that peer ends the published 900 epochs.
"""

import argparse
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import torch
from epoch_peers import BATCH, DIM, L2, LAYERS, LR, PEERS, peer_epoch
from splits import Split, command_line_fit, recall
from timing import best_time

from graftrec.algorithm import FitContext
from graftrec.data.schema import Schema
from graftrec.io.read import read_dataset
from graftrec.nn.backbones.lightgcn import LightGCN
from graftrec.nn.fused import FusedNetwork
from graftrec.nn.graph import Graph
from graftrec.nn.losses import Bpr
from graftrec.training.sampling import Sampler
from graftrec.training.trainer import Trainer

PUBLISHED_EPOCHS, FIT_TARGET = 900, 200


def our_epoch(graph: Graph) -> tuple[float, int]:
    """The seconds and the steps of a whole epoch."""
    backbone = LightGCN(LightGCN.Config(layers=LAYERS), graph, DIM)
    network = FusedNetwork(graph, backbone, None, Bpr(), L2, dropout=0)
    optimizer = torch.optim.Adam(network.parameters(), LR, fused=True)
    sampler = Sampler(graph.data.liked, BATCH, np.random.default_rng(0), torch.device("cpu"))
    started = time.perf_counter()
    Trainer(sampler, FitContext()).epoch(network, optimizer)
    return time.perf_counter() - started, sampler.steps


def describe_product(graph: Graph, step: float) -> str:
    block, edges = graph.normalized(self_loops=False).block, 2 * graph.data.liked.nnz
    users, items = torch.randn(graph.users, DIM), torch.randn(graph.items, DIM)
    seconds = best_time(lambda: (block(items), block(users, transpose=True)), 20)
    # An edge reads an index, a weight and a row; a node writes a row.
    moved = edges * (8 + 4 * DIM) + 4 * DIM * (graph.users + graph.items)
    stream = torch.ones(1 << 28)
    bandwidth = stream.nbytes / best_time(stream.sum)
    return (
        f"A product takes {1e3 * seconds:.1f} ms, and the {2 * LAYERS} of a step take "
        f"{2 * LAYERS * seconds / step:.0%} of it. It moves {moved / seconds / 1e9:.0f} GB/s, "
        f"where main memory is read at {bandwidth / 1e9:.0f} GB/s."
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--peer-steps", type=int, default=15, help="0 runs a whole epoch")
    parser.add_argument("--target", type=float, default=8)
    parser.add_argument("--recall", type=float)
    args = parser.parse_args()
    warnings.filterwarnings("ignore", "Sparse")

    data = read_dataset(args.folder / "train.csv", None, None, Schema(rating_col="none"))[
        0
    ].active()
    print(f"{data.liked.nnz:,} edges, {torch.get_num_threads()} threads, torch {torch.__version__}")
    ours, steps = our_epoch(graph := Graph(data))
    time_peer = partial(peer_epoch, liked=data.liked, timed_steps=args.peer_steps)
    peers = {name: time_peer(name) for name in PEERS}
    print("| | epoch, s | times ours |\n|---|---|---|")
    for name, seconds in {"graftrec": ours, **peers}.items():
        print(f"| {name} | {seconds:.1f} | {seconds / ours:.1f} |")
    print(describe_product(graph, ours / steps), flush=True)
    is_met = min(peers.values()) >= args.target * ours

    if args.recall is not None:
        fit = command_line_fit(args.folder, "--model=lightgcn", k=20)
        reached = recall(fit.picks, Split.read(args.folder).test)
        lead = PUBLISHED_EPOCHS * min(peers.values()) / fit.seconds
        print(f"lightgcn: Recall@20 {reached:.4f} in {fit.seconds:.0f} s, {lead:.0f} times sooner")
        is_met &= reached >= args.recall and lead >= FIT_TARGET
    if not is_met:
        raise SystemExit("a target was missed")


if __name__ == "__main__":
    main()
