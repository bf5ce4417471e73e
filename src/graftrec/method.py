"""What every named model is: options, a way to choose the open ones, and a way to fit."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from graftrec.data.dataset import Dataset
from graftrec.evaluation.validation import Validation
from graftrec.options import Options
from graftrec.progress import Reporter
from graftrec.scoring import Scorer

Settings = Mapping[str, Any]


@dataclass(frozen=True)
class Run:
    """The circumstances of a fit, as opposed to the options of a model."""

    seed: int = 0
    device: str = "cpu"
    reporter: Reporter = field(default_factory=lambda: Reporter(quiet=True))


@dataclass(frozen=True)
class Trial:
    """What validation chose, and the NDCG@10 that it reached."""

    settings: Settings
    score: float


class Method(ABC):
    """Built from the user's settings, which it checks at once."""

    uses: frozenset[str] = frozenset()
    """The feature tables that it learns from: "user", "item", both or neither."""

    @property
    @abstractmethod
    def parts(self) -> list[Options]:
        """The options of each part. No two parts share a key."""

    @property
    def settings(self) -> dict[str, Any]:
        return {key: value for part in self.parts for key, value in part.model_dump().items()}

    def check(self, data: Dataset) -> None:  # noqa: B027
        """Refuse, before any work, what this method cannot be fitted on."""

    @abstractmethod
    def tune(self, validation: Validation, run: Run) -> Trial:
        """Choose the options that the user left open. Only `validation.train` is learned from."""

    @abstractmethod
    def fit(self, data: Dataset, run: Run) -> Scorer:
        """Learn from all of `data`, exactly as configured."""
