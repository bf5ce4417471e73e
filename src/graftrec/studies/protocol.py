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

    def for_other_data(self, chosen: Settings, algorithm: Algorithm, growth: float) -> Settings:
        """The options `chosen` on one set, for another with `growth` times as many likes."""
        if "l2" not in chosen or algorithm.settings.get("l2_on") != "all":
            return chosen
        # The loss is a mean over events, so with more of them the same weight counts for more.
        return {**chosen, "l2": float(f"{chosen['l2'] / growth:.1g}")}
