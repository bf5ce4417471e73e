"""Where training runs, and with which random numbers."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from graftrec.messages import GraftrecError, quote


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
