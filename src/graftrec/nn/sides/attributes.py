"""GraphTransfer's auxiliary feature extraction (Eqs. 9-12, 15)."""

import scipy.sparse as sp
from pydantic import Field, PositiveFloat, PositiveInt
from torch import Tensor, nn

from graftrec.classic.similarity import Measure, nearest_rows
from graftrec.data.dataset import Dataset
from graftrec.data.features import Features
from graftrec.nn.graph import Graph
from graftrec.nn.layers import FeatureSum, graph_norm
from graftrec.nn.losses import SquaredError
from graftrec.nn.needs import need_features
from graftrec.nn.network import Network, Train, TrainSpec, Vectors
from graftrec.nn.sides.side import Side
from graftrec.nn.sparse import SparseMatrix
from graftrec.options import Depth, Options, Width
from graftrec.util.sparse import mean_rows


class AttributeSide(Side):
    """A tower each for users and items, trained so that their dot product predicts a like."""

    class Config(Options):
        side_layers: Depth = 2
        """Graph layers of each tower."""
        side_dim: Width = 64
        """Width of the towers' hidden layers."""
        side_lr: PositiveFloat = 0.003
        """Learning rate of the towers, the paper's eta 1."""
        side_epochs: PositiveInt | None = None
        """As `epochs`, for the towers."""
        similarity: Measure = "cosine"
        """How users, and items, are compared by their interactions."""
        threshold: float = Field(default=0.3, ge=0, le=1)
        """The least similarity that makes an edge, the paper's epsilon."""
        neighbours: PositiveInt = 50
        """The most edges that a user or item keeps."""
        side_average: bool = True
        """Divide each node's edge weights by their sum; false gives Eq. 12 as printed."""

    uses = frozenset({"user", "item"})

    def check(self, data: Dataset) -> None:
        need_features(data, "GraphTransfer")

    def vectors(self, graph: Graph, width: int, train: Train) -> Vectors:
        stage = TrainSpec(
            "side towers", self.config.side_lr, self.config.side_epochs, prefix="side_"
        )
        return train(Towers(self.config, graph.data, width), stage)


class Towers(Network):
    def __init__(self, config: AttributeSide.Config, data: Dataset, width: int) -> None:
        super().__init__(SquaredError())
        self.users = Tower(config, data.liked, data.user_features, data.item_features, width)
        fans = data.liked.T.tocsr()
        self.items = Tower(config, fans, data.item_features, data.user_features, width)

    def forward(self) -> tuple[Tensor, Tensor]:
        return self.users(), self.items()


class Tower(nn.Module):
    """An MLP over features (Eq. 9), then graph layers over similar nodes (Eq. 12).

    A side with no table of its own starts from the mean features of its nodes' partners.
    """

    def __init__(
        self,
        config: AttributeSide.Config,
        partners: sp.csr_array,
        own: Features | None,
        of_partners: Features | None,
        width: int,
    ) -> None:
        super().__init__()
        features, dim = own or of_partners, config.side_dim
        assert features is not None
        self.embed = FeatureSum(features.matrix, dim)
        self.pool = nn.Identity() if own else SparseMatrix(mean_rows(partners))
        self.layers = nn.Sequential(graph_norm(dim), nn.ReLU())
        if config.side_layers:
            similar = SparseMatrix(similarity_graph(config, partners))
            self.layers.append(nn.Linear(dim, dim))
            for _ in range(config.side_layers):
                self.layers.extend([similar, nn.Linear(dim, dim), graph_norm(dim), nn.ReLU()])
        # Signed outputs let scores reach 0; small ones start them near the targets.
        last = nn.Linear(dim, width)
        nn.init.normal_(last.weight, std=(dim * width) ** -0.5)
        nn.init.zeros_(last.bias)
        self.layers.append(last)

    def forward(self) -> Tensor:
        return self.layers(self.pool(self.embed()))


def similarity_graph(config: AttributeSide.Config, partners: sp.csr_array) -> sp.csr_array:
    """Eqs. 10 and 11, with their self-loops."""
    nearest = nearest_rows(partners, config.neighbours, config.similarity, config.threshold)
    graph = nearest + sp.eye_array(partners.shape[0])
    return mean_rows(graph) if config.side_average else graph
