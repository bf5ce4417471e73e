"""Every model that has a single scorer, by its name in one of the registries."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from graftrec.algorithm import Algorithm, Settings, SingleScorerAlgorithm
from graftrec.classic import CLOSED_FORMS
from graftrec.nn.backbones import BACKBONES
from graftrec.nn.sequential import SEQUENTIAL
from graftrec.nn.temporal import TEMPORAL
from graftrec.options import lookup
from graftrec.training.backbone import BackboneAlgorithm
from graftrec.training.graphtransfer import GraphTransfer, graphtransfer
from graftrec.training.sequential import SequentialAlgorithm
from graftrec.training.temporal import TemporalAlgorithm


class Preset(NamedTuple):
    """A named model."""

    build: Callable[[Settings], Algorithm]
    described_by: type
    """The class whose docstring opens with a line about the model."""


def single_scorer_models() -> dict[str, Preset]:
    """Read from the registries at each call, so that a user's own class is a model too."""
    return {
        "graphtransfer": Preset(graphtransfer, GraphTransfer),
        **{name: Preset(partial(BackboneAlgorithm, name), x) for name, x in BACKBONES.items()},
        **{name: Preset(partial(TemporalAlgorithm, name), x) for name, x in TEMPORAL.items()},
        **{name: Preset(partial(SequentialAlgorithm, name), x) for name, x in SEQUENTIAL.items()},
        **{name: Preset(each, each) for name, each in CLOSED_FORMS.items()},
    }


def single_scorer_model(name: str, settings: Settings) -> SingleScorerAlgorithm:
    algorithm = lookup(single_scorer_models(), name, "model").build(settings)
    assert isinstance(algorithm, SingleScorerAlgorithm)
    return algorithm


def graph_network(name: str, settings: Settings) -> SingleScorerAlgorithm:
    """GraphTransfer, or a backbone alone."""
    lookup({"graphtransfer": None, **BACKBONES}, name, "network")
    return single_scorer_model(name, settings)
