"""GraphTransfer's cross fusion (Eqs. 13, 14, 16)."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

from pydantic import NonNegativeFloat
from torch import Tensor

from graftrec.nn.batch import Batch
from graftrec.nn.fusions.fusion import Fusion
from graftrec.options import Options


class CrossFusion(Fusion):
    """Pulls the cross scores g_u . a_i and a_u . g_i towards the side's own a_u . a_i.

    The paper sums over liked pairs; we average, so the weights do not depend on the batch size.
    """

    class Config(Options):
        lambda1: NonNegativeFloat = 1
        """Weight of the penalty on the backbone's user vectors."""
        lambda2: NonNegativeFloat = 1
        """Weight of the penalty on the backbone's item vectors."""

    # The paper's range in strides that are long enough to matter, and the harder pulls that
    # sparse data gains from.
    grid: ClassVar[Mapping[str, Sequence[float]]] = dict.fromkeys(
        ("lambda2", "lambda1"), (0.001, 0.05, 1, 4, 15)
    )
    is_columnwise = True

    def penalty(self, users: Tensor, items: Tensor, batch: Batch) -> Tensor:
        side_users, side_items = batch.rows(self.side_users), self.side_items
        user_gap = self.columns.total(batch.positives.dots(users - side_users, side_items))
        item_gap = self.columns.total(batch.positives.dots(side_users, items - side_items))
        return (
            self.config.lambda1 * user_gap.square().mean()
            + self.config.lambda2 * item_gap.square().mean()
        )
