"""Each paper's own recipe for training and tuning, which `--protocol paper` follows."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from graftrec.algorithm import Algorithm, Settings, SingleScorerAlgorithm
from graftrec.evaluation.search import ParamRange
from graftrec.studies.protocol import Protocol

TUNED = Protocol(refits=False)
"""Our recipe. As in the papers, the tested model has learned from the training events alone."""


@dataclass(frozen=True)
class PaperProtocol(Protocol):
    """BPR on raw dot products, L2 on all parameters, and a paper's grids."""

    refits: bool = False
    l2: float = 0
    """The weight of L2 on all parameters that a search starts from."""
    start: Settings = field(default_factory=dict)
    """The options that a search starts from, for each network that has them. The learning rate
    starts at the value of its grid that is nearest to the network's default."""
    grids: Mapping[str, Sequence[float]] = field(default_factory=dict)
    """The values of each searched option, in the order of the search."""
    takes_user_features: bool = True

    def defaults(self, algorithm: Algorithm) -> Settings:
        own = algorithm.settings
        if "loss" not in own:  # It is not a network.
            return {}
        # NeuMF and JODIE keep the losses of their own papers.
        recipe: dict[str, Any] = {"loss": "bpr"} if own["loss"] == "softmax" else {}
        recipe["lr"] = min(self.grids["lr"], key=lambda rate: abs(math.log(rate / own["lr"])))
        if "l2_on" in own:
            recipe |= {"l2_on": "all", "l2": self.l2}
        if own.get("side") in ("attributes", "descriptions", "reviews"):
            recipe |= _TOWERS
        elif "side_loss" in own:  # Another network is the side.
            recipe |= {"side_loss": "bpr"}
        return {key: x for key, x in {**_COMMON, **self.start, **recipe}.items() if key in own}

    def ranges(self, algorithm: SingleScorerAlgorithm) -> list[ParamRange]:
        own = algorithm.settings
        if "loss" not in own:
            return super().ranges(algorithm)
        unused = {"threshold"} if own.get("side_layers") == 0 else set()
        unused |= set() if "l2_on" in own else {"l2"}
        return [
            ParamRange.around(key, own[key], values, exhaustive=key.startswith("lambda"))
            for key, values in self.grids.items()
            # An option that is 0 or unset, such as the depth of `mf`, defines the model.
            if own.get(key) and key not in unused
        ]


_COMMON = {"dropout": 0, "readout": "concat", "epochs": 1000, "patience": 30}
"""No id dropout, ATGCN's concatenated layers, and room for BPR, which often stalls for a while."""
_TOWERS = {
    "side_loss": "ratings",
    "side_lr": 0.001,
    "side_epochs": 200,
    "side_shrink": 0,
    "side_partners": False,
}
_L2, _DEPTHS = (1e-7, 1e-6, 1e-5, 1e-4, 1e-3), (1, 2, 3, 4)
_RATES, _LAMBDAS = (0.0003, 0.001, 0.003, 0.01, 0.03), (0.001, 0.01, 0.05, 0.1, 1)

GRAPHTRANSFER = PaperProtocol(
    l2=1e-6,
    start={"lambda1": 0.05, "lambda2": 0.001, "threshold": 0.3},
    grids={
        "lambda2": _LAMBDAS,
        "lambda1": _LAMBDAS,
        "side_lr": _RATES,
        "threshold": (0.1, 0.3, 0.5, 0.7, 0.9),
        "side_layers": (2, 3, 4, 5),
        "l2": _L2,
        "lr": _RATES,
        "layers": _DEPTHS,
    },
)
"""Section 6.1.4. The search starts from the best values that it reports for LightGCN."""

ATGCN = PaperProtocol(
    l2=1e-5,
    start={"batch": 4096, "dim": 64, "patience": 20},
    grids={"l2": _L2, "layers": _DEPTHS, "lr": (0.0001, 0.0005, 0.001, 0.005)},
    takes_user_features=False,
)
"""Its section "Parameters Settings"."""
