"""GraphTransfer's two stages (Algorithm 1): train and freeze a side, then fuse it."""

import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Self

from graftrec.algorithm import Settings
from graftrec.data.dataset import Dataset
from graftrec.messages import GraftrecError
from graftrec.nn.backbones import BACKBONES
from graftrec.nn.fusions import FUSIONS
from graftrec.nn.graph import Graph
from graftrec.nn.network import Network, Vectors
from graftrec.nn.sides import SIDES, Side
from graftrec.nn.sides.side import at_width
from graftrec.options import Options, lookup
from graftrec.training.backbone import BackboneAlgorithm
from graftrec.training.devices import seeded
from graftrec.training.distributed import columns_of
from graftrec.training.fusion_search import FusedAlgorithm
from graftrec.training.model_side import ModelSide
from graftrec.training.trainer import Trainer


class GraphTransfer(FusedAlgorithm, BackboneAlgorithm):
    """Any backbone, fused with frozen vectors learned from side information."""

    class Parts(Options):
        backbone: str = "lightgcn"
        """The graph network. Its options apply too."""
        side: str = "attributes"
        """Where the side vectors come from: attributes, reviews, descriptions, ease, another
        backbone's name, saved or vectors. Its options apply too."""
        fusion: str = "cross"
        """How they are joined to the backbone: cross, concat, sum, weighted-sum or attention."""

    def __init__(self, settings: Settings) -> None:
        self.choice = self.Parts.pick(settings)
        for name in (self.choice.backbone, self.choice.side):
            if name in BACKBONES and BACKBONES[name].has_head:
                raise GraftrecError(
                    f"{name} scores with a small network, and GraphTransfer fuses dot products.\n"
                    f"  Choose another backbone or side, or --model {name} alone."
                )
        super().__init__(self.choice.backbone, settings)
        self.side = _side(self.choice.side, settings)
        self.fusion = lookup(FUSIONS, self.choice.fusion, "fusion")
        self.fusion_config, self.fusion_grid = self.fusion.Config.pick(settings), self.fusion.grid
        self.uses |= self.side.uses

    @property
    def parts(self) -> list[Options]:
        return [self.choice, *super().parts, self.side.config, self.fusion_config]

    def unfused(self) -> tuple[str, Settings]:
        return self.name, BackboneAlgorithm(self.name, self.settings).settings

    def with_settings(self, settings: Settings) -> Self:
        return type(self)({**self.settings, **settings})

    def check(self, data: Dataset) -> None:
        self.side.check(data)
        super().check(data)

    def splits_among(self, processes: int) -> bool:
        return self.fusion.is_columnwise and super().splits_among(processes)

    def has_seen(self, rows: Dataset) -> bool:
        return self.side.has_seen(rows)

    def _networks(self, graph: Graph, trainer: Trainer) -> Iterator[tuple[Network, Settings]]:
        backbone = self.build(graph)
        work = partial(self._side_vectors, graph, backbone.out_dim, trainer)
        columns = columns_of(trainer.run)
        side, chosen = columns.from_first(work)
        trainer.chosen |= chosen
        fusion = self.fusion(self.fusion_config, side, backbone.dim)
        yield self.network(graph, backbone, fusion, columns), self.fusion_config.model_dump()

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
            started, own = time.perf_counter(), Trainer.of(graph, training, run, validation)
            with seeded(run.seed + 1, own.sampler.device):
                vectors = at_width(self.side.vectors(graph, width, own.train), width)
            chosen = own.chosen
            if run.memo is not None:
                run.memo.keep(key, (vectors, chosen), time.perf_counter() - started)
        return vectors, chosen


def _side(name: str, settings: Settings) -> Side:
    lookup({**SIDES, **{key: x for key, x in BACKBONES.items() if not x.has_head}}, name, "side")
    if name in SIDES:
        return SIDES[name](SIDES[name].Config.pick(settings))
    return ModelSide(name, settings)
