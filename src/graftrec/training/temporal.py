"""A temporal network, alone or fused with its own earlier states (GraphTransfer Eq. 26)."""

from collections.abc import Iterator
from typing import Literal

from pydantic import NonNegativeFloat

from graftrec.algorithm import Settings
from graftrec.data.dataset import Dataset
from graftrec.messages import GraftrecError
from graftrec.nn.fusions.cross import CrossFusion
from graftrec.nn.graph import Graph
from graftrec.nn.needs import need_times
from graftrec.nn.network import Network
from graftrec.nn.temporal import TEMPORAL, TemporalOptions
from graftrec.options import Options, lookup
from graftrec.training.algorithms import NetworkAlgorithm
from graftrec.training.config import Training
from graftrec.training.fusion_search import FusedAlgorithm
from graftrec.training.trainer import Trainer


class TemporalAlgorithm(FusedAlgorithm, NetworkAlgorithm):
    """Trains one of `TEMPORAL`."""

    class Fusing(Options):
        fusion: Literal["none", "cross"] = "none"
        """With cross, a node's scores are pulled towards those of its last active time."""

    class Weights(CrossFusion.Config):
        lambda1: NonNegativeFloat = 0.05
        """Weight of the penalty on the change in a user's scores."""
        lambda2: NonNegativeFloat = 0.05
        """Weight of the penalty on the change in an item's scores."""

    def __init__(self, name: str, settings: Settings) -> None:
        self.name, self.kind = name, lookup(TEMPORAL, name, "temporal model")
        self.config, self.fusing = self.kind.Config.pick(settings), self.Fusing.pick(settings)
        self.fusion_config, self.fusion_grid = Options(), {}
        if self.fusing.fusion == "cross":
            self.fusion_config, self.fusion_grid = self.Weights.pick(settings), CrossFusion.grid
        self.training = Training.over(self.kind.defaults, settings)
        if self.kind.only_loss not in (None, self.training.loss):
            raise GraftrecError(f"{name} has a loss of its own: loss={self.kind.only_loss}.")
        if self.training.dropout:
            raise GraftrecError(f"{name} does not hide id vectors, so dropout must be 0.")

    @property
    def parts(self) -> list[Options]:
        return [self.training, self.config, self.fusing, self.fusion_config]

    def unfused(self) -> tuple[str, Settings] | None:
        if self.fusing.fusion == "none":
            return None
        return self.name, self.with_settings({"fusion": "none"}).settings

    def check(self, data: Dataset) -> None:
        need_times(data, self.name)
        super().check(data)

    def _networks(self, graph: Graph, trainer: Trainer) -> Iterator[tuple[Network, Settings]]:
        training, weights = self.training, self.fusion_config
        pull = weights if isinstance(weights, CrossFusion.Config) else None
        setup = TemporalOptions(
            training.dim, training.make_loss(), training.l2, training.batch, pull
        )
        yield self.kind(self.config, graph, setup), weights.model_dump()
