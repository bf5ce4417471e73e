"""`auto`, the default model: fit several scorers, and train rankers over them on held-out rows."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from pydantic import PositiveFloat

from graftrec.algorithm import Algorithm, FitContext, FitResult, Settings, SingleScorerAlgorithm
from graftrec.auto.defaults import Purpose, catalogue_of, default_blend
from graftrec.auto.nonlinear_rankers import RANKER_TRAINERS
from graftrec.auto.order import Order, is_of_sessions
from graftrec.auto.ranker_training import BlendTrainer
from graftrec.auto.scorer_training import ScorerTrainer
from graftrec.auto.scorers import DEFAULT_SCORERS, Needs, ScorerSpec
from graftrec.auto.tasks import ColdStartSplit, has_baskets
from graftrec.cache.disk import Record
from graftrec.data.dataset import Dataset
from graftrec.evaluation.holdout import Holdout
from graftrec.evaluation.validation import Validation
from graftrec.messages import GraftrecError, count, note
from graftrec.model.card import ValidationResult
from graftrec.model.file.combiner import pack_combiner, pack_scorer, unpack_combiner, unpack_scorer
from graftrec.options import Options, lookup
from graftrec.ranking.blend import Blend
from graftrec.ranking.combiner import Combiner
from graftrec.ranking.features import Signal
from graftrec.scoring import Scorer
from graftrec.training.models import single_scorer_model, single_scorer_models
from graftrec.util.memory import free_memory

TUNING_USERS = 2_000
"""Held-out users on whom a scorer's options and epochs are judged. It bounds the time."""
_FLAT = ("ease", "network")
"""The scorers whose options go by their own names. Any other's are written SCORER.OPTION."""


class Auto(Algorithm):
    """Candidates from EASE, a graph network, content, trends and more, ordered by a ranker."""

    class Config(Options):
        scorers: str | None = None
        """Which to try, joined by "+": built-in scorers, any other model, or `default` for all
        built-in ones that suit the data. Set a model's options as in itemcf.neighbours=50."""
        network: str = "lightgcn-features"
        """The graph network: graphtransfer or any backbone. Its options apply too."""
        ranker: str | None = None
        """linear, mlp or trees. Default: linear or mlp, whichever validates better."""
        memory: PositiveFloat | None = None
        """Gigabytes that a scorer may take while it is fitted. Default: what is free."""

    def __init__(self, settings: Settings) -> None:
        self.config = self.Config.pick(settings)
        self.asked = (self.config.scorers or "default").split("+")
        self.specs, models = dict(DEFAULT_SCORERS), single_scorer_models()
        for name in self.asked:
            lookup({"default": None, **DEFAULT_SCORERS, **models}, name, "scorer")
            if name not in ("default", *DEFAULT_SCORERS):
                self.specs[name] = ScorerSpec(partial(single_scorer_model, name))
        if self.config.ranker is not None:
            lookup(RANKER_TRAINERS, self.config.ranker, "ranker")
        flat = {**settings, "network": self.config.network}
        self.algorithms = {
            name: spec.build(flat if name in _FLAT else _own_settings(name, settings))
            for name, spec in self.specs.items()
        }
        self.uses = frozenset().union(*(each.uses for each in self.algorithms.values()))

    @property
    def parts(self) -> list[Options]:
        return [self.config, *(part for name in _FLAT for part in self.algorithms[name].parts)]

    @property
    def settings(self) -> dict[str, Any]:
        return self._settings(self.algorithms)

    def check(self, data: Dataset) -> None:
        carts = self.config.scorers is not None and has_baskets(data, repeats=True)
        purpose = Purpose(carts=carts, sessions=is_of_sessions(data))
        data = data.with_sessions_as_users()
        for name in (x for x in self.asked if x != "default"):
            # Whether the order is informative is not known yet, so it is assumed.
            if (needs := self.specs[name].needs) not in Needs(data, replace(purpose, live=True)):
                raise GraftrecError(
                    f"the scorer {name}, which --set scorers or --like asks for, needs {needs}.\n"
                    "  Give fit that input, or leave out the scorer or --like."
                )
        for name in self._names(Needs(data, purpose)):
            self.algorithms[name].check(data)

    def has_seen(self, rows: Dataset) -> bool:
        return any(each.has_seen(rows) for each in self.algorithms.values())

    def tune_and_fit(self, data: Dataset, holdout: Holdout, run: FitContext) -> FitResult:
        rng, trainer = np.random.default_rng(run.seed), self._trainer()
        holdout = holdout.for_data(data)
        order = Order.from_dataset(data, next_item := holdout.kind == "last", run.seed)
        sessions = next_item and is_of_sessions(data)
        is_live = sessions or (order.is_informative and holdout.kind not in ("last", "random"))
        purpose = Purpose(next_item, is_live, has_baskets(data, holdout.repeats), sessions)
        data = order.data

        if (split := self._split(data, purpose, holdout, rng, run)) is None:
            run.reporter.say("fitting on all events")
            data = data.with_sessions_as_users()
            names = self._names(Needs(data, purpose))
            scorers = trainer.fit_within_budget(names, data, run, purpose)
            blend, names = _pruned(self._default_blend(data, scorers, purpose), list(scorers))
            return self._result(replace(blend, scorers=[scorers[x] for x in names]), names, trainer)

        names = self._names(Needs(split.train, purpose))
        choose = partial(self._choose, split, names, purpose, trainer, rng, run)
        choices = run.checkpoints.record("choices", choose)
        del split, choose
        for name, settings in choices["settings"].items():
            trainer.algorithms[name] = trainer.algorithms[name].with_settings(settings)
        trainer.left_out = choices["left_out"]
        trainer.validated = {name: unpack_scorer(x) for name, x in choices["validated"].items()}
        result = self._refitted(unpack_combiner(choices), choices["names"], trainer, data, run)
        return replace(result, validation=ValidationResult(**choices["result"]))

    def refit(self, data: Dataset, earlier: Combiner, run: FitContext) -> FitResult:
        assert isinstance(earlier, Blend)
        order = Order.from_dataset(data, earlier.is_for_next_item, run.seed)
        return self._refitted(earlier, self.asked, self._trainer(), order.data, run)

    def _split(
        self,
        data: Dataset,
        purpose: Purpose,
        holdout: Holdout,
        rng: np.random.Generator,
        run: FitContext,
    ) -> ColdStartSplit | None:
        if (split := holdout.split(data, rng, any_repeats=True)) is None:
            return None
        if run.seconds_left < 1 + 6 * DEFAULT_SCORERS["walk"].seconds(data):
            note("not validated: the budget leaves no time for it; using defaults.")
            return None
        if not self.can_validate(data):
            return None
        cold = ColdStartSplit.from_split(split, rng, purpose.sessions)
        return cold if len(cold.tuning.users) > 1 else None

    def _choose(
        self,
        split: ColdStartSplit,
        names: list[str],
        purpose: Purpose,
        trainer: ScorerTrainer,
        rng: np.random.Generator,
        run: FitContext,
    ) -> Record:
        """All that is chosen on held-out rows, in a form that a checkpoint can hold."""
        held = f"{split.split.description}, and some whole users and items"
        run.reporter.say(f"validating on {held} ({count(len(split.tuning.users), 'user')})")
        validation = Validation(split.tuning, rng, TUNING_USERS)
        tasks = {"none": split.task(False, rng), "history": split.task(True, rng)}
        tasks |= {"next": split.next_item_task(rng)} if purpose.live else {}
        tasks |= {"cart": split.cart_task(rng)} if purpose.carts else {}
        next_item = tasks["history"] if purpose.next_item else tasks.get("next")
        train = validation.train
        scorers = trainer.fit_within_budget(
            names, train, run.within(0.38), purpose, validation, next_item
        )
        blend = self._default_blend(train, scorers, purpose)
        own = [self.specs[name].of_scorer(scorer) for name, scorer in scorers.items()]
        specs = {name: own[signal.scorer] for name, signal in blend.signals.items()}
        rankers = BlendTrainer(blend, split, specs, self.config.ranker)
        blend, result = rankers.fit(tasks, run.within(0.45))
        blend, kept = _pruned(blend, list(scorers))
        unused = {name: "it did not help" for name in scorers if name not in kept}
        return pack_combiner(blend) | {
            "names": kept,
            "settings": {name: trainer.algorithms[name].settings for name in scorers},
            "validated": {name: pack_scorer(x) for name, x in trainer.validated.items()},
            "left_out": trainer.left_out | unused,
            "result": result.model_dump(),
        }

    def _refitted(
        self,
        blend: Combiner,
        names: list[str],
        trainer: ScorerTrainer,
        data: Dataset,
        run: FitContext,
    ) -> FitResult:
        assert isinstance(blend, Blend)
        run.reporter.say("fitting on all events")
        data = data.with_sessions_as_users()
        scorers = [trainer.fit(name, data, run) for name in names]
        return self._result(replace(blend, scorers=scorers, **catalogue_of(data)), names, trainer)

    def _names(self, has: Needs) -> list[str]:
        """The scorers to try, in the order of their specs."""
        named = {*self.asked, "popularity"}
        by_default = DEFAULT_SCORERS if "default" in named else ()
        return [
            x
            for x, spec in self.specs.items()
            if x in named or (x in by_default and spec.needs in has)
        ]

    def _default_blend(self, data: Dataset, scorers: dict[str, Scorer], purpose: Purpose) -> Blend:
        signals: dict[str, Signal] = {}
        for position, (name, scorer) in enumerate(scorers.items()):
            own = self.specs[name].signals(name, position)
            # A scorer that reads no history gives every view the same scores.
            signals |= own if scorer.reads_history else dict([*own.items()][:1])
        return default_blend(data, list(scorers.values()), signals, purpose)

    def _trainer(self) -> ScorerTrainer:
        memory = self.config.memory * 1e9 if self.config.memory else free_memory()
        return ScorerTrainer(self.specs, dict(self.algorithms), memory, self.asked)

    def _result(self, blend: Blend, names: list[str], trainer: ScorerTrainer) -> FitResult:
        options = self._settings(trainer.algorithms) | {"scorers": "+".join(names)}
        # --like builds only the scorers that were kept, and would refuse the others' options.
        options = {key: x for key, x in options.items() if key.partition(".")[0] in (key, *names)}
        return FitResult(blend, options, left_out=trainer.left_out)

    def _settings(self, algorithms: dict[str, SingleScorerAlgorithm]) -> dict[str, Any]:
        settings = self.config.model_dump()
        for name, algorithm in algorithms.items():
            if name in _FLAT:
                settings |= algorithm.settings
            elif name not in DEFAULT_SCORERS or name in single_scorer_models():
                settings |= {f"{name}.{key}": x for key, x in algorithm.settings.items()}
        return settings


def _own_settings(name: str, settings: Settings) -> Settings:
    prefix = f"{name}."
    return {key.removeprefix(prefix): x for key, x in settings.items() if key.startswith(prefix)}


def _pruned(blend: Blend, names: list[str]) -> tuple[Blend, list[str]]:
    """The blend with only the signals that a ranker reads, and the names of their scorers.

    It has no scorers yet: those of validation are let go before the final ones are fitted.
    """
    read = {"popularity"}.union(*(ranker.sources for ranker in blend.rankers.values()))
    signals = {name: signal for name, signal in blend.signals.items() if name in read}
    kept = sorted({signal.scorer for signal in signals.values()})
    signals = {name: replace(x, scorer=kept.index(x.scorer)) for name, x in signals.items()}
    return replace(blend, scorers=[], signals=signals), [names[at] for at in kept]
