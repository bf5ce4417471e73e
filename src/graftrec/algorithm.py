"""What every named model is: options, a way to choose the open ones, and a way to fit."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import numpy as np

from graftrec.cache.checkpoints import Checkpoints
from graftrec.cache.disk import Record
from graftrec.data.dataset import Dataset
from graftrec.evaluation.holdout import Holdout
from graftrec.evaluation.search import ParamRange
from graftrec.evaluation.splits import Split
from graftrec.evaluation.validation import Validation
from graftrec.messages import count, note
from graftrec.model.card import ValidationResult
from graftrec.options import Options
from graftrec.ranking.combiner import Combiner, Single
from graftrec.scoring import PopularityScorer, Scorer
from graftrec.util.memory import need_memory
from graftrec.util.progress import Reporter

Settings = Mapping[str, Any]

BYTES_AN_EVENT = 100
"""For the matrices, and the copies that validation makes."""

LEAKY_SIDE = (
    "the side may have seen the rows that are held out. Use one that was made without them and, "
    "for side=vectors, say so with --set side_independent=true."
)


@dataclass
class FitCache:
    """Results that several fits on the same rows share, such as a side's vectors."""

    results: dict[Hashable, tuple[Any, float]] = field(default_factory=dict)
    seconds_saved: float = 0

    def keep(self, key: Hashable, result: Any, seconds: float) -> None:
        self.results[key] = result, seconds

    def recall(self, key: Hashable) -> Any:
        result, seconds = self.results.get(key, (None, 0))
        self.seconds_saved += seconds
        return result


@dataclass(frozen=True)
class FitContext:
    """The circumstances of a fit, as opposed to the options of a model."""

    seed: int = 0
    """For every random choice of the fit."""
    device: str = "cpu"
    """Where networks train, as PyTorch names it."""
    reporter: Reporter = field(default_factory=lambda: Reporter(quiet=True))
    deadline: float = math.inf
    """By `time.monotonic`."""
    memo: FitCache | None = None
    checkpoints: Checkpoints = field(default_factory=Checkpoints)
    distributed: bool = False
    """Whether the processes of torch.distributed share the work."""

    @property
    def seconds_left(self) -> float:
        """Of the fit's budget, or infinity if it has none."""
        return self.deadline - time.monotonic()

    def within(self, share: float) -> "FitContext":
        """For a step that may take this share of the time that is left."""
        return replace(self, deadline=time.monotonic() + share * self.seconds_left)


@dataclass(frozen=True)
class Trial:
    """What validation chose, and the NDCG@10 that it reached."""

    settings: Settings
    score: float
    scorer: Callable[[], Scorer]
    """Gives the model that reached it."""


@dataclass(frozen=True)
class FitResult:
    combiner: Combiner
    options: dict[str, Any]
    validation: ValidationResult | None = None
    left_out: dict[str, str] = field(default_factory=dict)


class Algorithm(ABC):
    """Built from the user's settings, which it checks at once."""

    uses: frozenset[str] = frozenset()
    """What it learns from besides events: the "user" or "item" table, and the raw text of a
    "review" or of an item's "description"."""

    @property
    @abstractmethod
    def parts(self) -> list[Options]:
        """The options of each part. No two parts share a key."""

    @property
    def settings(self) -> dict[str, Any]:
        return {key: value for part in self.parts for key, value in part.model_dump().items()}

    def check(self, data: Dataset) -> None:  # noqa: B027
        """Refuse, before any work, what it cannot be fitted on."""

    def memory(self, data: Dataset) -> float:
        """Roughly the bytes that fitting takes, on top of `data`. It errs low."""
        return BYTES_AN_EVENT * len(data.events)

    def check_memory(self, data: Dataset, name: str) -> None:
        way_out = "Keep only the recent events, or set a smaller dim, or for ease max_dense."
        need_memory(self.memory(data), f"fitting {name}", way_out)

    def splits_among(self, processes: int) -> bool:
        """Whether it can be trained by that many processes together."""
        return False

    def has_seen(self, rows: Dataset) -> bool:
        """Whether something that it was given may already know of these events."""
        return False

    def can_validate(self, held: Dataset) -> bool:
        if is_leaky := self.has_seen(held):
            note(f"not validated: {LEAKY_SIDE}")
        return not is_leaky

    @abstractmethod
    def tune_and_fit(self, data: Dataset, holdout: Holdout, run: FitContext) -> FitResult:
        """Make every open choice on held-out rows, then learn from all rows."""

    @abstractmethod
    def refit(self, data: Dataset, earlier: Combiner, run: FitContext) -> FitResult:
        """Learn from all rows with the choices that were made for an earlier model."""


class SingleScorerAlgorithm(Algorithm):
    """An algorithm for one scorer."""

    predicts_next_item: ClassVar[bool] = False
    """Whether it learns what comes next, and so is best judged by each user's last event."""

    @property
    @abstractmethod
    def axes(self) -> list[ParamRange]:
        """The options that are worth trying other values of, the most telling first."""

    def unfused(self) -> tuple[str, Settings] | None:
        """The name and all the options of this model without its fusion, if it has one."""
        return None

    @abstractmethod
    def with_settings(self, settings: Settings) -> Self:
        """The same method, with these options changed."""

    @abstractmethod
    def tune(self, validation: Validation, run: FitContext) -> Trial:
        """Choose the options that the user left open. Only `validation.train` is learned from."""

    @abstractmethod
    def fit(self, data: Dataset, run: FitContext) -> Scorer:
        """Learn from all of `data`, exactly as configured."""

    def refine(self, data: Dataset, run: FitContext, earlier: Scorer, rows: np.ndarray) -> Scorer:
        """As `fit`, free to start from the scorer that `tune` gave for fewer events.

        `rows` has each item's number in that scorer, or -1.
        """
        return self.fit(data, run)

    def combiner(self, data: Dataset, run: FitContext) -> Combiner:
        return Single([self.fit(data.with_sessions_as_users(), run)], data.popularity_with_guests)

    def tune_and_fit(self, data: Dataset, holdout: Holdout, run: FitContext) -> FitResult:
        rng, holdout = (
            np.random.default_rng(run.seed),
            holdout.for_data(data, self.predicts_next_item),
        )
        if (split := holdout.split(data, rng)) is None or not self.can_validate(split.held_out):
            return self._alone(data, run)
        record = run.checkpoints.record("choices", lambda: self._choose(split, rng, run))
        chosen, result = (
            self.with_settings(record["settings"]),
            ValidationResult(**record["result"]),
        )
        return replace(chosen._alone(data, run), validation=result)

    def refit(self, data: Dataset, earlier: Combiner, run: FitContext) -> FitResult:
        return self._alone(data, run)

    def _choose(self, split: Split, rng: np.random.Generator, run: FitContext) -> Record:
        validation = Validation(split, rng)
        users = len(validation.users)
        run.reporter.say(f"validating on {split.description} ({count(users, 'user')})")
        trial = self.tune(validation, run.within(0.5))
        if trial.settings:
            run.reporter.say("  chose " + ", ".join(f"{k}={v}" for k, v in trial.settings.items()))
        popularity = validation.of_scorer(PopularityScorer(split.train.popularity_with_guests))
        result = ValidationResult(
            rows=split.description, users=users, ndcg=trial.score, popularity_ndcg=popularity
        )
        return {"settings": dict(trial.settings), "result": result.model_dump()}

    def _alone(self, data: Dataset, run: FitContext) -> FitResult:
        run.reporter.say("fitting on all events")
        return FitResult(self.combiner(data, run), self.settings)
