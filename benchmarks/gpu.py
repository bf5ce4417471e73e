"""Networks on a GPU beside the same machine's CPU: an epoch's time, and a whole fit's result."""

import argparse
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import torch
from timing import best_time

import graftrec
from graftrec.algorithm import FitContext
from graftrec.data.schema import Schema
from graftrec.io.read import read_dataset
from graftrec.nn.columns import ColumnShard
from graftrec.nn.graph import Graph
from graftrec.presets import parse_model
from graftrec.training.backbone import BackboneAlgorithm
from graftrec.training.trainer import Trainer

EPOCHS = ["lightgcn", "lightgcn:loss=bpr", "ngcf"]
FIT = "lightgcn:temperature=0.1,skew=0.3,negatives=4096,epochs=30"


def epoch(graph: Graph, model: str, device: str) -> Callable[[], float]:
    method = BackboneAlgorithm(*parse_model(model))
    network = method.network(graph, method.build(graph), None, ColumnShard()).to(device)
    trainer = Trainer.of(graph, method.training, FitContext(device=device), None)
    optimizer = torch.optim.Adam(network.parameters(), method.training.lr, fused=True)
    return partial(trainer.epoch, network, optimizer)  # It waits for its loss, and so for the GPU.


def profile(work: Callable[[], float]) -> str:
    seconds = best_time(work)
    with torch.profiler.profile() as profiler:
        work()
    kernels = [
        x for x in profiler.key_averages() if x.device_type == torch.autograd.DeviceType.CUDA
    ]
    busy = sum(each.self_device_time_total for each in kernels)
    sparse = sum(x.self_device_time_total for x in kernels if "EmbeddingBag" in x.key)
    return (
        f"the GPU is busy {busy / 1e6 / seconds:.0%} of it, {sparse / busy:.0%} of that in products"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train", type=Path)
    parser.add_argument("test", type=Path, nargs="?", help="also compare whole fits")
    args = parser.parse_args()
    graph = Graph(read_dataset(args.train, None, None, Schema())[0].active())
    print(f"{torch.cuda.get_device_name()}, {torch.get_num_threads()} threads, {torch.__version__}")
    for model in EPOCHS:
        cpu, gpu = (best_time(epoch(graph, model, device)) for device in ("cpu", "cuda"))
        print(
            f"{model}: an epoch takes {cpu:.3f} s, or {gpu:.3f} s on the GPU: {cpu / gpu:.0f} times"
        )
        print(f"  {profile(epoch(graph, model, 'cuda'))}", flush=True)
    for device in ("cpu", "cuda") if args.test else ():
        started = time.perf_counter()
        model = graftrec.fit(args.train, model=FIT, device=device, quiet=True)
        seconds, recall = time.perf_counter() - started, graftrec.evaluate(model, args.test, 20)
        print(f"{device}: a fit takes {seconds:.1f} s, for Recall@20 {recall['recall@20']:.4f}")


if __name__ == "__main__":
    main()
