"""One fit in several processes, as torchrun starts them."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta

import torch
import torch.distributed as dist

from graftrec.algorithm import Algorithm, FitContext
from graftrec.messages import GraftrecError
from graftrec.nn.columns import ColumnShard
from graftrec.util.progress import Reporter

_PATIENCE = timedelta(days=1)
"""The others wait while the first process trains a side."""


@contextmanager
def joined(run: FitContext, algorithm: Algorithm) -> Iterator[FitContext]:
    """Use the caller's process group, or else open the one that the environment describes."""
    if not algorithm.splits_among(1):
        raise GraftrecError(
            "--distributed trains lightgcn, lightgcn-features, lr-gccf and mf, alone or in "
            "graphtransfer with the fusion cross, sum or concat.\n  Choose one with --model."
        )
    if run.seconds_left < math.inf:
        raise GraftrecError("--budget would stop the processes at different steps. Set epochs.")
    if not (is_open := dist.is_initialized()) and "RANK" not in os.environ:
        raise GraftrecError(
            "--distributed needs a process group. Start it as\n"
            "  torchrun --nproc-per-node 2 -m graftrec fit ... --distributed"
        )
    if run.device == "cuda" and "LOCAL_RANK" in os.environ:
        run = replace(run, device=f"cuda:{int(os.environ['LOCAL_RANK'])}")
        torch.cuda.set_device(run.device)
    if not is_open:
        dist.init_process_group("gloo" if run.device == "cpu" else "nccl", timeout=_PATIENCE)
    reporter = run.reporter if dist.get_rank() == 0 else Reporter(quiet=True)
    try:
        algorithm.splits_among(dist.get_world_size())
        yield replace(run, distributed=True, reporter=reporter)
    except RuntimeError as error:
        if not (isinstance(error, dist.DistError) or "gloo" in str(error)):
            raise
        raise GraftrecError(f"lost touch with another process of this fit: {error}") from error
    finally:
        if not is_open:
            dist.destroy_process_group()


def columns_of(run: FitContext) -> ColumnShard:
    return ColumnShard(dist.get_rank(), dist.get_world_size()) if run.distributed else ColumnShard()
