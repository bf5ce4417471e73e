"""Another network as the side: GraphTransfer's fourth scenario."""

from typing import Literal

from pydantic import PositiveFloat, PositiveInt

from graftrec.algorithm import Settings
from graftrec.data.dataset import Dataset
from graftrec.nn.columns import ColumnShard
from graftrec.nn.graph import Graph
from graftrec.nn.network import Train, TrainSpec, Vectors
from graftrec.nn.sides import Side
from graftrec.nn.sides.side import as_scored
from graftrec.options import Depth, Options, Width
from graftrec.training.backbone import BackboneAlgorithm


class ModelSide(Side):
    """A backbone, trained alone. An option that is not set is that backbone's default."""

    class Config(Options):
        side_dim: Width | None = None
        """As `dim`, for the side."""
        side_layers: Depth | None = None
        """As `layers`, for the side."""
        side_loss: Literal["softmax", "bpr"] | None = None
        """As `loss`, for the side."""
        side_lr: PositiveFloat | None = None
        """As `lr`, for the side."""
        side_epochs: PositiveInt | None = None
        """As `epochs`, for the side."""

    def __init__(self, backbone: str, settings: Settings) -> None:
        super().__init__(self.Config.pick(settings))
        given = self.config.model_dump(exclude_none=True)
        self.model = BackboneAlgorithm(
            backbone, {key.removeprefix("side_"): x for key, x in given.items()}
        )
        self.uses = self.model.uses

    def check(self, data: Dataset) -> None:
        self.model.check(data)

    def vectors(self, graph: Graph, width: int, train: Train) -> Vectors:
        model, training = self.model, self.model.training
        network = model.network(graph, model.build(graph), None, ColumnShard())
        label = f"{model.name} as the side"
        stage = TrainSpec(label, training.lr, training.epochs, training.item_lengths, "side_")
        return as_scored(train(network, stage), network.loss)
