"""LightGCN's epochs in one process and in two, each with one thread: seconds and memory.

The processes meet through a file, on loopback. Memory is the peak of the tensors that training
allocates, which leaves out the events and the graph.
"""

import argparse
import os
import tempfile
from itertools import accumulate
from pathlib import Path

import torch
import torch.distributed as dist
from timing import best_time

from graftrec.algorithm import FitContext
from graftrec.data.schema import Schema
from graftrec.io.read import read_dataset
from graftrec.nn.columns import ColumnShard
from graftrec.nn.graph import Graph
from graftrec.training.backbone import BackboneAlgorithm
from graftrec.training.trainer import Trainer


def train(rank: int, processes: int, store: str, events: Path, dim: int) -> None:
    torch.set_num_threads(1)
    dist.init_process_group("gloo", store, rank=rank, world_size=processes)
    graph = Graph(read_dataset(events, None, None, Schema())[0].active())
    method = BackboneAlgorithm("lightgcn", {"dim": dim})
    backbone, trainer = method.build(graph), Trainer.of(graph, method.training, FitContext(), None)
    with torch.profiler.profile(profile_memory=True) as profiler:
        network = method.network(graph, backbone, None, ColumnShard(rank, processes))
        optimizer = torch.optim.Adam(network.parameters(), method.training.lr, fused=True)
        trainer.epoch(network, optimizer)
    events_seen = sorted(profiler.profiler.kineto_results.events(), key=lambda x: x.start_ns())
    peak = max(accumulate(x.nbytes() for x in events_seen if x.name() == "[memory]"))
    seconds = best_time(lambda: trainer.epoch(network, optimizer))
    if rank == 0:
        print(f"| {processes} | {seconds:.2f} | {peak / 1e6:.0f} |")
    dist.destroy_process_group()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("events", type=Path)
    parser.add_argument("--dim", type=int, default=128)
    args = parser.parse_args()
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    print("| processes | epoch, s | MB each |\n|---|---|---|", flush=True)
    for processes in (1, 2):
        with tempfile.TemporaryDirectory() as folder:
            given = processes, Path(folder, "store").as_uri(), args.events, args.dim
            torch.multiprocessing.spawn(train, given, processes)


if __name__ == "__main__":
    main()
