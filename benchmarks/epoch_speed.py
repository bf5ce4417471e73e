"""Time a LightGCN epoch (width 64, 3 layers, batch 2,048, BPR) beside PyTorch Geometric's.

Both run in this process, on the same threads and edges, with sampling and Adam included. Ours is
a whole epoch. PyG's is its median step times the steps of an epoch, unless --peer-steps is 0.
Exits with status 1 if ours is not --target times faster than PyG's faster graph format.
"""

import argparse
import statistics
import time
import warnings
from pathlib import Path

import numpy as np
import scipy.sparse as sp
import torch
from torch_geometric.nn import LightGCN as PeerLightGCN
from torch_geometric.nn.conv.gcn_conv import gcn_norm
from torch_geometric.utils import to_torch_csr_tensor

from graftrec.data.dataset import Dataset
from graftrec.data.reading import read_dataset
from graftrec.data.rules import Rules
from graftrec.method import Run
from graftrec.nn.backbones.lightgcn import LightGCN
from graftrec.nn.fused import FusedNetwork
from graftrec.nn.graph import Graph
from graftrec.nn.losses import Bpr
from graftrec.training.loop import Trainer
from graftrec.training.sampling import Sampler

DIM, LAYERS, BATCH, L2, LR = 64, 3, 2048, 1e-4, 1e-3


def our_epoch(data: Dataset) -> float:
    graph = Graph(data)
    backbone = LightGCN(LightGCN.Config(layers=LAYERS), graph, DIM)
    network = FusedNetwork(graph, backbone, None, Bpr(), L2, dropout=0)
    optimizer = torch.optim.Adam(network.parameters(), LR, fused=True)
    sampler = Sampler(data.liked, BATCH, np.random.default_rng(0), torch.device("cpu"))
    started = time.perf_counter()
    Trainer(sampler, Run()).epoch(network, optimizer)
    return time.perf_counter() - started


def peer_epoch(liked: sp.csr_array, csr: bool, timed_steps: int) -> float:
    users, items = liked.shape
    pairs = torch.from_numpy(np.stack(liked.nonzero())).long() + torch.tensor([[0], [users]])
    graph = torch.cat([pairs, pairs.flip(0)], dim=1)
    if csr:  # Normalised once, ahead of the clock: PyG's best case.
        graph = to_torch_csr_tensor(*gcn_norm(graph, add_self_loops=False), size=users + items)
    model = PeerLightGCN(users + items, DIM, LAYERS, normalize=not csr)
    optimizer = torch.optim.Adam(model.parameters(), LR, fused=True)

    batches, seconds = torch.randperm(liked.nnz).split(BATCH), []
    for batch in batches[: timed_steps or None]:
        started = time.perf_counter()
        positive = pairs[:, batch]
        negative = torch.stack([positive[0], torch.randint(users, users + items, batch.shape)])
        asked = torch.cat([positive, negative], dim=1)
        optimizer.zero_grad()
        scores = model(graph, asked).chunk(2)
        model.recommendation_loss(*scores, node_id=asked.unique(), lambda_reg=L2).backward()
        optimizer.step()
        seconds.append(time.perf_counter() - started)
    return statistics.median(seconds) * len(batches) if timed_steps else sum(seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("events", type=Path)
    parser.add_argument("--peer-steps", type=int, default=15)
    parser.add_argument("--target", type=float, default=8)
    args = parser.parse_args()
    warnings.filterwarnings("ignore", "Sparse")

    data = read_dataset(args.events, None, None, Rules(rating_col="none"))[0].active()
    print(f"{data.liked.nnz:,} edges, {torch.get_num_threads()} threads, torch {torch.__version__}")
    ours = our_epoch(data)
    peers = {
        "PyTorch Geometric, CSR": peer_epoch(data.liked, True, args.peer_steps),
        "PyTorch Geometric, edge list": peer_epoch(data.liked, False, args.peer_steps),
    }
    print("| | epoch, s | times ours |\n|---|---|---|")
    for name, seconds in {"graftrec": ours, **peers}.items():
        print(f"| {name} | {seconds:.1f} | {seconds / ours:.1f} |")
    if min(peers.values()) < args.target * ours:
        raise SystemExit(f"not {args.target:g} times faster than the faster format")


if __name__ == "__main__":
    main()
