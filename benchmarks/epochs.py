"""The time of one training epoch, with sampling and the optimiser included."""

import argparse
import os
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from itertools import accumulate
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import scipy.sparse as sp
import torch
from torch import Tensor

from benchmarks.accuracy import run_peers
from benchmarks.measuring import best_time, print_header, print_row
from graftrec import presets
from graftrec.algorithm import FitContext
from graftrec.data.schema import Schema
from graftrec.io.read import read_dataset
from graftrec.nn.columns import ColumnShard
from graftrec.nn.graph import Graph
from graftrec.training.config import Training
from graftrec.training.trainer import Trainer

DIM, LAYERS, BATCH, L2, LR = 64, 3, 2048, 1e-4, 1e-3
"""LightGCN's published settings."""


def read_graph(folder: Path) -> Graph:
    return Graph(read_dataset(folder / "train.csv", None, None, Schema())[0].active())


def our_epoch(
    graph: Graph, model: str, device: str = "cpu", shard: tuple[int, ...] = ()
) -> Callable[[], float]:
    """A call that trains `model` for one more epoch. It waits for its loss, and so for a GPU."""
    method = presets.build(*presets.parse_model(model))
    training = getattr(method, "training", Training())
    trainer = Trainer.from_graph(graph, training, FitContext(device=device), None)
    if method.name == "sasrec":
        network = method.kind(method.config, graph, trainer.sampler.rng, None)
    else:
        network = method.network(graph, method.build(graph), None, ColumnShard(*shard))
    return partial(trainer.epoch, network.to(device), network.optimizer(LR))


def lightgcn_peers(liked: sp.csr_array) -> Iterator[tuple[str, torch.nn.Module, Callable]]:
    """Each peer's name, model and loss. Both get their graph normalised in advance."""
    from recbole.model.general_recommender.lightgcn import LightGCN as RecBoleLightGCN
    from torch_geometric.nn import LightGCN
    from torch_geometric.nn.conv.gcn_conv import gcn_norm
    from torch_geometric.utils import to_torch_csr_tensor

    users, nodes = liked.shape[0], sum(liked.shape)
    edges = torch.from_numpy(np.stack(sp.bmat([[None, liked], [liked.T, None]]).nonzero())).long()
    # CSR is several times faster than PyTorch Geometric's usual edge list.
    graph = to_torch_csr_tensor(*gcn_norm(edges, add_self_loops=False), size=nodes)
    geometric = LightGCN(nodes, DIM, LAYERS, normalize=False)

    def loss(owners: Tensor, positives: Tensor, negatives: Tensor) -> Tensor:
        asked = torch.stack([owners.repeat(2), torch.cat([positives, negatives]) + users])
        scores = geometric(graph, asked).chunk(2)
        return geometric.recommendation_loss(*scores, node_id=asked.unique(), lambda_reg=L2)

    yield "PyTorch Geometric", geometric, loss

    class RecBole(RecBoleLightGCN):
        def get_norm_adj_mat(self) -> Tensor:
            return graph.to_sparse_coo()  # RecBole's own code for it needs an older SciPy.

    fields = {"USER_ID_FIELD": "u", "ITEM_ID_FIELD": "i", "NEG_PREFIX": "-", "device": "cpu"}
    options = {"embedding_size": DIM, "n_layers": LAYERS, "reg_weight": L2, "require_pow": True}
    sizes = {"u": users, "i": nodes - users}
    data = SimpleNamespace(num=sizes.get, inter_matrix=lambda form: liked.tocoo())
    model = RecBole(fields | options, data)
    yield "RecBole", model, lambda u, i, j: model.calculate_loss({"u": u, "i": i, "-i": j})


def lightgcn(folder: Path, args: argparse.Namespace) -> None:
    """With BPR, beside PyTorch Geometric and RecBole."""
    graph, settings = read_graph(folder), f"dim={DIM},layers={LAYERS},batch={BATCH},l2={L2}"
    ours, liked = best_time(our_epoch(graph, f"lightgcn:loss=bpr,{settings}"), 1), graph.data.liked
    batches = torch.from_numpy(np.stack(liked.nonzero())).long()[:, torch.randperm(liked.nnz)]
    batches = batches.split(BATCH, dim=1)
    for name, model, loss in lightgcn_peers(liked):
        optimizer, ends = torch.optim.Adam(model.parameters(), LR, fused=True), []
        for batch in batches[: args.steps or None]:
            optimizer.zero_grad()
            loss(*batch, torch.randint(liked.shape[1], batch[0].shape)).backward()
            optimizer.step()
            ends.append(time.perf_counter())
        _compare(folder, ours, name, np.median(np.diff(ends)) * len(batches))


def sasrec(folder: Path, args: argparse.Namespace) -> None:
    """Beside RecTools's, with the same width, blocks, heads, length and number of negatives."""
    graph = read_graph(folder)
    ours = best_time(our_epoch(graph, f"sasrec:length={args.length},negatives=256,dropout=0.2"), 2)
    for loss in "sampled_softmax", "softmax":
        job = "sasrec-epoch", folder.absolute(), args.length, args.steps, loss
        peer = run_peers(args.peers, *job)
        share = peer["events"] / (graph.data.liked.nnz - graph.users)
        _compare(folder, ours, f"RecTools's {loss}, on {share:.0%} of the events", peer["seconds"])


def gpu(folder: Path, args: argparse.Namespace) -> None:
    """On the GPU, beside the same machine's cores."""
    graph = read_graph(folder)
    for model in "lightgcn", "lightgcn:loss=bpr", "ngcf":
        cuda, cpu = (best_time(our_epoch(graph, model, device)) for device in ("cuda", "cpu"))
        _compare(folder, cuda, f"`{model}` on the CPU", cpu)


def processes(folder: Path, args: argparse.Namespace) -> None:
    """LightGCN at width 128 in one process and in two, each with one thread."""
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    for size in 1, 2:
        with tempfile.TemporaryDirectory() as scratch:
            torch.multiprocessing.spawn(_shard, (size, Path(scratch, "s").as_uri(), folder), size)


def _shard(rank: int, size: int, store: str, folder: Path) -> None:
    torch.set_num_threads(1)
    torch.distributed.init_process_group("gloo", store, rank=rank, world_size=size)
    graph = read_graph(folder)
    with torch.profiler.profile(profile_memory=True) as profiler:
        (epoch := our_epoch(graph, "lightgcn:dim=128", shard=(rank, size)))()
    events = sorted(profiler.profiler.kineto_results.events(), key=lambda x: x.start_ns())
    peak = max(accumulate(x.nbytes() for x in events if x.name() == "[memory]"))
    seconds = best_time(epoch)
    if rank == 0:
        print_row(folder.name, f"{seconds:.2f}", size, f"{peak / 1e6:.0f}")
    torch.distributed.destroy_process_group()


def _compare(folder: Path, ours: float, peer: str, theirs: float) -> None:
    print_row(folder.name, f"{ours:.3g}", peer, f"{theirs:.3g}", f"{theirs / ours:.1f}")


def main(argv: list[str]) -> None:
    jobs = {each.__name__: each for each in (lightgcn, sasrec, gpu, processes)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=jobs)
    parser.add_argument("splits", nargs="+", type=Path)
    parser.add_argument("--steps", type=int, default=15, help="of a peer to time; 0 is all")
    parser.add_argument("--length", type=int, default=50, help="of sasrec's histories")
    parser.add_argument("--peers", required="sasrec" in argv, help="a Python with peers.txt")
    args = parser.parse_args(argv)
    warnings.filterwarnings("ignore", "Sparse")
    beside = ["peer", "peer's epoch, s", "peer's time / ours"]
    beside = ["processes", "peak of tensors in each, MB"] if args.what == "processes" else beside
    print_header("split", "epoch, s", *beside)
    for folder in args.splits:
        jobs[args.what](folder, args)
