"""Choosing the weights of a fusion on validation events, one weight at a time."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from graftrec.algorithm import FitCache, FitContext, Settings, SingleScorerAlgorithm, Trial
from graftrec.evaluation.search import ParamRange, coordinate_search
from graftrec.evaluation.validation import Validation
from graftrec.options import Options


class FusedAlgorithm(SingleScorerAlgorithm):
    """A mixin for a network with a fusion. Validation chooses its weights, unless any is set."""

    fusion_config: Options
    fusion_grid: Mapping[str, Sequence[float]]
    """The values to try for each of the fusion's options."""

    @property
    def axes(self) -> list[ParamRange]:
        return self._weight_ranges + super().axes  # type: ignore[safe-super]

    def tune(self, validation: Validation, run: FitContext) -> Trial:
        if self.fusion_config.model_fields_set or not self.fusion_grid:
            return super().tune(validation, run)  # type: ignore[safe-super]
        # The memo lets all attempts share one side.
        run, allowed = replace(run, memo=run.memo or FitCache()), run.seconds_left

        def attempt(weights: Settings) -> Trial:
            return self.with_settings(weights).tune(validation, run)

        def has_time() -> bool:
            return run.seconds_left >= 0.3 * allowed

        return coordinate_search(self._weight_ranges, attempt, has_time)[1]

    @property
    def _weight_ranges(self) -> list[ParamRange]:
        return [
            ParamRange.around(key, self.settings[key], x) for key, x in self.fusion_grid.items()
        ]
