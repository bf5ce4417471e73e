"""Where training runs, for how long, and with which random numbers."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from numbers import Real

import torch

from graftrec.algorithm import FitContext
from graftrec.messages import GraftrecError, quote
from graftrec.options import checked_seed
from graftrec.util.progress import Reporter


def checked_run(
    seed: int, device: str, quiet: bool, budget: float | None, started: float
) -> FitContext:
    seed = checked_seed(seed)
    if budget is not None and not (isinstance(budget, Real) and budget > 0):
        raise GraftrecError(f"the budget must be a number of seconds above 0, not {quote(budget)}.")
    find_device(device)
    return FitContext(seed, device, Reporter(quiet), started + (budget or math.inf))


def find_device(name: str) -> torch.device:
    if not re.fullmatch(r"cpu|cuda(:\d+)?", name):
        raise GraftrecError(f"unknown device {quote(name)}. Choose cpu or cuda.")
    device = torch.device(name)
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise GraftrecError(
            f"PyTorch {torch.__version__} finds no device {quote(name)} here.\n"
            "  Use --device cpu, or install a CUDA build of PyTorch on a machine with a GPU."
        )
    return device


@contextmanager
def seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed PyTorch for the block, and give the caller's random state back afterwards."""
    gpus = range(torch.cuda.device_count() if device.type == "cuda" else 0)
    with torch.random.fork_rng(devices=gpus):
        torch.default_generator.manual_seed(seed)
        if gpus:
            torch.cuda.manual_seed_all(seed)
        yield


@contextmanager
def plain_memory_errors() -> Iterator[None]:
    """PyTorch reports a failed allocation as it would a bug."""
    try:
        yield
    except RuntimeError as error:
        if isinstance(error, torch.OutOfMemoryError) or "can't allocate memory" in str(error):
            raise MemoryError(str(error)) from error
        raise
