"""The recipe by which every model of a comparison is trained and tuned."""

from dataclasses import dataclass

from graftrec.algorithm import Algorithm, Settings, SingleScorerAlgorithm
from graftrec.evaluation.search import ParamRange


@dataclass(frozen=True)
class Protocol:
    """Our own recipe: each model starts at its defaults, and searches its own ranges."""

    refits: bool = True
    """Whether the tested model is fitted again with the validation events, as `fit` does."""

    def defaults(self, algorithm: Algorithm) -> Settings:
        """Options that replace the model's defaults. The user's options replace these in turn."""
        return {}

    def ranges(self, algorithm: SingleScorerAlgorithm) -> list[ParamRange]:
        """The options to search, in order."""
        return algorithm.axes
