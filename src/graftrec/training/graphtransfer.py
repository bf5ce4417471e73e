"""GraphTransfer's two stages (Algorithm 1): train and freeze a side, then fuse it."""

import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Self

import numpy as np

from graftrec.algorithm import FitContext, Settings, Trial
from graftrec.data.dataset import Dataset
from graftrec.evaluation.validation import Validation
from graftrec.messages import GraftrecError
from graftrec.nn.backbones import BACKBONES
from graftrec.nn.fusions import FUSIONS, Fusion
from graftrec.nn.graph import Graph
from graftrec.nn.network import Network, Vectors
from graftrec.nn.sequential import SEQUENTIAL
from graftrec.nn.sides import SIDES, Side
from graftrec.nn.sides.side import at_width
from graftrec.options import Options, lookup
from graftrec.scoring import Scorer
from graftrec.training.backbone import BackboneAlgorithm
from graftrec.training.config import Training
from graftrec.training.devices import seeded
from graftrec.training.distributed import columns_of
from graftrec.training.fusion_search import FusedAlgorithm
from graftrec.training.model_side import ModelSide
from graftrec.training.sequential import SequentialAlgorithm
from graftrec.training.trainer import Trainer


class SideFusion(FusedAlgorithm):
    """A mixin that gives the algorithm of a backbone a frozen side and a fusion."""

    class Parts(Options):
        backbone: str = "lightgcn"
        """The graph network, or sasrec. Its options apply too."""
        side: str = "attributes"
        """Where the side vectors come from: attributes, reviews, descriptions, ease, a graph
        network's name, saved or vectors. Its options apply too."""
        fusion: str = "cross"
        """How they are joined to the backbone: cross, concat, sum, weighted-sum or attention."""

    training: Training

    def __init__(self, settings: Settings) -> None:
        self.choice = self.Parts.pick(settings)
        for name in (self.choice.backbone, self.choice.side):
            if name in BACKBONES and BACKBONES[name].has_head:
                raise GraftrecError(
                    f"{name} scores with a small network, and GraphTransfer fuses dot products.\n"
                    f"  Choose another backbone or side, or --model {name} alone."
                )
        super().__init__(self.choice.backbone, settings)  # type: ignore[call-arg]
        self.side = _side(self.choice.side, settings)
        self.fusion = lookup(FUSIONS, self.choice.fusion, "fusion")
        self.fusion_config, self.fusion_grid = self.fusion.Config.pick(settings), self.fusion.grid
        self.uses |= self.side.uses

    @property
    def parts(self) -> list[Options]:
        own = super().parts  # type: ignore[safe-super]
        return [self.choice, *own, self.side.config, self.fusion_config]

    def with_settings(self, settings: Settings) -> Self:
        return type(self)({**self.settings, **settings})

    def check(self, data: Dataset) -> None:
        self.side.check(data)
        super().check(data)

    def has_seen(self, rows: Dataset) -> bool:
        return self.side.has_seen(rows)

    def _fusion_with_side(self, graph: Graph, trainer: Trainer, dim: int, out_dim: int) -> Fusion:
        """Train the side, for a backbone with inputs of width `dim` and outputs of `out_dim`."""
        work = partial(self._side_vectors, graph, out_dim, trainer)
        side, chosen = columns_of(trainer.run).from_first(work)
        trainer.chosen |= chosen
        return self.fusion(self.fusion_config, side, dim)

    def _side_vectors(
        self, graph: Graph, width: int, trainer: Trainer
    ) -> tuple[Vectors, dict[str, int]]:
        """The side's embeddings and its best epoch.

        It has random numbers of its own, so that the backbone starts as it would alone.
        """
        run, training = replace(trainer.run, distributed=False), self.training
        how = training.batch, training.patience, run.seed, trainer.validation is None
        key = self.choice.side, self.side.config, width, *how
        if run.memo is not None and (found := run.memo.recall(key)) is not None:
            vectors, chosen = found
        else:
            validation = trainer.validation if self.side.ranks(graph.data) else None
            started, own = time.perf_counter(), Trainer.from_graph(graph, training, run, validation)
            with seeded(run.seed + 1, own.sampler.device):
                vectors = at_width(self.side.vectors(graph, width, own.train), width)
            chosen = own.chosen
            if run.memo is not None:
                run.memo.keep(key, (vectors, chosen), time.perf_counter() - started)
        return vectors, chosen


class GraphTransfer(SideFusion, BackboneAlgorithm):
    """Any backbone, fused with frozen vectors learned from side information."""

    def unfused(self) -> tuple[str, Settings]:
        return self.name, BackboneAlgorithm(self.name, self.settings).settings

    def splits_among(self, processes: int) -> bool:
        return self.fusion.is_columnwise and super().splits_among(processes)

    def _networks(self, graph: Graph, trainer: Trainer) -> Iterator[tuple[Network, Settings]]:
        backbone = self.build(graph)
        fusion = self._fusion_with_side(graph, trainer, backbone.dim, backbone.out_dim)
        network = self.network(graph, backbone, fusion, columns_of(trainer.run))
        yield network, self.fusion_config.model_dump()


class SequentialGraphTransfer(SideFusion, SequentialAlgorithm):
    """GraphTransfer with a sequence model as its backbone."""

    def unfused(self) -> tuple[str, Settings]:
        return self.name, SequentialAlgorithm(self.name, self.settings).settings

    def tune(self, validation: Validation, run: FitContext) -> Trial:
        trial = super().tune(validation, run)
        return replace(trial, settings={**self.fusion_config.model_dump(), **trial.settings})

    def refine(self, data: Dataset, run: FitContext, earlier: Scorer, rows: np.ndarray) -> Scorer:
        """It starts anew, since the earlier item vectors were fused with another side."""
        return self.fit(data, run)

    def _fusion(self, graph: Graph, trainer: Trainer) -> Fusion:
        return self._fusion_with_side(graph, trainer, self.config.dim, self.config.dim)


def graphtransfer(settings: Settings) -> SideFusion:
    """GraphTransfer over the kind of backbone that `settings` name."""
    kinds = dict.fromkeys(BACKBONES, GraphTransfer) | dict.fromkeys(
        SEQUENTIAL, SequentialGraphTransfer
    )
    return lookup(kinds, SideFusion.Parts.pick(settings).backbone, "backbone")(settings)


def _side(name: str, settings: Settings) -> Side:
    lookup({**SIDES, **{key: x for key, x in BACKBONES.items() if not x.has_head}}, name, "side")
    if name in SIDES:
        return SIDES[name](SIDES[name].Config.pick(settings))
    return ModelSide(name, settings)
