"""The default model."""

from dataclasses import replace
from functools import partial

import numpy as np
from pydantic import PositiveFloat

from graftrec.algorithm import Algorithm, FitContext, FitResult, Settings, SingleScorerAlgorithm
from graftrec.auto.cold_start_split import ColdStartSplit
from graftrec.auto.defaults import default_blend
from graftrec.auto.ranker_training import teach
from graftrec.auto.scorer_training import ScorerTrainer
from graftrec.auto.scorers import DEFAULT_SCORERS, applies, signals_of
from graftrec.cache.disk import Record
from graftrec.classic.balanced_ease import BalancedEase
from graftrec.data.dataset import Dataset
from graftrec.evaluation.holdout import Holdout
from graftrec.evaluation.validation import Validation
from graftrec.messages import GraftrecError, count, note
from graftrec.model.card import ValidationResult
from graftrec.model.file.format import pack_combiner, unpack_combiner
from graftrec.nn.backbones import BACKBONES
from graftrec.options import Options, lookup
from graftrec.ranking.blend import Blend
from graftrec.ranking.combiner import Combiner
from graftrec.scoring import Scorer
from graftrec.scoring.item_stats import ItemStats
from graftrec.training.backbone import BackboneAlgorithm
from graftrec.training.graphtransfer import GraphTransfer
from graftrec.util.memory import free_memory

NETWORK_DEFAULTS = {"epochs": 20, "patience": 3, "temperature": 0.15}
"""In a blend, the last few percent of a network's accuracy do not show. Setting the temperature
also spares it the second, sharper try."""
TUNING_USERS = 2_000


class Auto(Algorithm):
    """A learned blend of a graph network, EASE, a walk, a spectral filter, content and trends."""

    class Config(Options):
        scorers: str | None = None
        """Which to try, joined by "+", as in ease+content. Default: all that suit the data."""
        network: str = "lightgcn-features"
        """The graph network: graphtransfer or any backbone. Its options apply too."""
        memory: PositiveFloat | None = None
        """Gigabytes that a scorer may take while it is fitted. Default: what is free."""

    def __init__(self, settings: Settings) -> None:
        self.config = self.Config.pick(settings)
        self.ease = BalancedEase(settings)
        self.network = _network(self.config.network, {**NETWORK_DEFAULTS, **settings})
        self.uses = self.network.uses | {"user", "item"}
        self.asked = self.config.scorers.split("+") if self.config.scorers else []
        for name in self.asked:
            lookup(DEFAULT_SCORERS, name, "scorer")

    @property
    def parts(self) -> list[Options]:
        return [self.config, *self.ease.parts, *self.network.parts]

    def check(self, data: Dataset) -> None:
        for name in self.asked:
            if not applies(name, data):
                raise GraftrecError(
                    f"the scorer {name}, which --set scorers or --like asks for, needs "
                    f"{DEFAULT_SCORERS[name].needs}."
                )
        if "network" in self._names(data):
            self.network.check(data)

    def has_seen(self, rows: Dataset) -> bool:
        return self.network.has_seen(rows)

    def tune_and_fit(self, data: Dataset, holdout: Holdout, run: FitContext) -> FitResult:
        rng, trainer = np.random.default_rng(run.seed), self._kitchen()
        split = holdout.split(data, rng, any_repeats=True)
        if split is not None and run.seconds_left < 1 + 6 * DEFAULT_SCORERS["walk"].seconds(data):
            split = None
            note("not validated: the budget leaves no time for it; using defaults.")
        if split is not None and not self.can_validate(data):
            split = None
        rehearsal = None if split is None else ColdStartSplit.of(split, rng)
        if rehearsal is None or len(rehearsal.tuning.users) < 2:
            run.reporter.say("fitting on all events")
            scorers = trainer.fit_within_budget(
                self._names(data), data.with_sessions_as_users(), run
            )
            return self._learned(_untaught(data, scorers), list(scorers), trainer)

        rehearse = partial(self._rehearse, rehearsal, trainer, rng, run)
        choices = run.checkpoints.record("choices", rehearse)
        blend, names = unpack_combiner(choices), choices["names"]
        assert isinstance(blend, Blend)
        trainer.ease = trainer.ease.with_settings(choices["ease"])
        trainer.network = trainer.network.with_settings(choices["network"])
        trainer.left_out = choices["left_out"]
        blend = _refitted(blend, names, trainer, data, run)
        result = ValidationResult(**choices["result"])
        return replace(self._learned(blend, names, trainer), validation=result)

    def _rehearse(
        self,
        rehearsal: ColdStartSplit,
        trainer: ScorerTrainer,
        rng: np.random.Generator,
        run: FitContext,
    ) -> Record:
        """All that is chosen on held-out rows, in a form that a checkpoint can hold."""
        train = rehearsal.train
        held = f"{rehearsal.split.description}, and some whole users and items"
        run.reporter.say(f"validating on {held} ({count(len(rehearsal.tuning.users), 'user')})")
        validation = Validation(rehearsal.tuning, rng, TUNING_USERS)
        scorers = trainer.fit_within_budget(
            self._names(train), validation.train, run.within(0.38), validation
        )
        blend, result = teach(_untaught(train, scorers), rehearsal, run.within(0.45), rng)
        blend, names = _pruned(blend, list(scorers))
        idle = {name: "it did not help" for name in scorers if name not in names}
        return pack_combiner(blend) | {
            "names": names,
            "ease": trainer.ease.settings,
            "network": trainer.network.settings,
            "left_out": trainer.left_out | idle,
            "result": result.model_dump(),
        }

    def refit(self, data: Dataset, earlier: Combiner, run: FitContext) -> FitResult:
        assert isinstance(earlier, Blend)
        trainer = self._kitchen()
        return self._learned(
            _refitted(earlier, self.asked, trainer, data, run), self.asked, trainer
        )

    def _names(self, data: Dataset) -> list[str]:
        wanted = [*self.asked, "popularity"] if self.asked else DEFAULT_SCORERS
        return [name for name in DEFAULT_SCORERS if name in wanted and applies(name, data)]

    def _kitchen(self) -> ScorerTrainer:
        memory = self.config.memory
        return ScorerTrainer(self.ease, self.network, memory * 1e9 if memory else free_memory())

    def _learned(self, blend: Blend, names: list[str], trainer: ScorerTrainer) -> FitResult:
        chosen = {"scorers": "+".join(names), **trainer.ease.settings, **trainer.network.settings}
        return FitResult(blend, self.settings | chosen, left_out=trainer.left_out)


def _network(name: str, settings: Settings) -> SingleScorerAlgorithm:
    lookup({"graphtransfer": None, **BACKBONES}, name, "network")
    return GraphTransfer(settings) if name == "graphtransfer" else BackboneAlgorithm(name, settings)


def _untaught(data: Dataset, scorers: dict[str, Scorer]) -> Blend:
    return default_blend(data, list(scorers.values()), signals_of(scorers, data.events.has_times))


def _pruned(blend: Blend, names: list[str]) -> tuple[Blend, list[str]]:
    """The blend with only the signals that a ranker reads, and their scorers' names.

    It has no scorers yet: those of the rehearsal are let go before the final ones are fitted.
    """
    read = {"popularity"}.union(*(ranker.sources for ranker in blend.rankers.values()))
    signals = {name: signal for name, signal in blend.signals.items() if name in read}
    kept = sorted({signal.scorer for signal in signals.values()})
    signals = {name: replace(x, scorer=kept.index(x.scorer)) for name, x in signals.items()}
    return replace(blend, scorers=[], signals=signals), [names[at] for at in kept]


def _refitted(
    blend: Blend, names: list[str], trainer: ScorerTrainer, data: Dataset, run: FitContext
) -> Blend:
    run.reporter.say("fitting on all events")
    with_sessions_as_users = data.with_sessions_as_users()
    scorers = [trainer.fit(name, with_sessions_as_users, run) for name in names]
    return replace(blend, scorers=scorers, activity=ItemStats.of(data), learned=data.popularity > 0)
