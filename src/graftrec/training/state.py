"""How far the training of a network has come: all that it takes to go on from there."""

import math
from dataclasses import dataclass

import numpy as np
import torch

from graftrec.cache.disk import Record
from graftrec.nn.network import Network, Vectors


@dataclass
class TrainState:
    network: Network
    optimizer: torch.optim.Optimizer
    rng: np.random.Generator
    device: torch.device
    power: float
    """The power of the items' lengths that validation judges by."""
    epoch: int = 0
    best: Vectors | None = None
    best_score: float = -math.inf
    best_epoch: int = 0

    def packed(self) -> Record:
        moments = self.optimizer.state_dict()["state"]
        generators = {"cpu": torch.get_rng_state()}
        if self.device.type == "cuda":
            generators["cuda"] = torch.cuda.get_rng_state(self.device)
        return {
            "weights": _arrays(self.network.state_dict()),
            "moments": {str(at): _arrays(each) for at, each in moments.items()},
            "generators": _arrays(generators),
            "rng": self.rng.bit_generator.state,
            "best": None if self.best is None else vars(self.best),
            "numbers": [self.power, self.epoch, self.best_score, self.best_epoch],
        }

    def restore(self, record: Record) -> None:
        self.network.load_state_dict(_tensors(record["weights"]))
        moments = {int(at): _tensors(each) for at, each in record["moments"].items()}
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": moments})
        generators = _tensors(record["generators"])
        torch.set_rng_state(generators["cpu"])
        if self.device.type == "cuda":
            torch.cuda.set_rng_state(generators["cuda"], self.device)
        self.rng.bit_generator.state = record["rng"]
        self.best = record["best"] and Vectors(**record["best"])
        self.power, self.epoch, self.best_score, self.best_epoch = record["numbers"]


def _arrays(tensors: dict[str, torch.Tensor]) -> dict[str, np.ndarray]:
    return {name: each.detach().cpu().numpy() for name, each in tensors.items()}


def _tensors(arrays: dict[str, np.ndarray]) -> dict[str, torch.Tensor]:
    return {name: torch.from_numpy(each) for name, each in arrays.items()}
