"""A model in a comparison, and what became of it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np

from graftrec import presets
from graftrec.algorithm import Algorithm, Settings
from graftrec.messages import GraftrecError, quote


@dataclass(frozen=True)
class Outcome:
    """Of one seed."""

    picks: np.ndarray
    """(tested users, k)."""
    seconds: float
    nodes: list[np.ndarray]
    """The vectors of some users and of some items, if it scores by their dot product."""
    stopping: Settings
    """The epochs, and whatever else a single run chooses for itself."""
    seed: int


@dataclass
class ModelEntry:
    label: str
    name: str
    given: Settings
    """The options that the user set. They are never tuned."""
    chosen: Settings = field(default_factory=dict)
    trials: int = 0
    tuning_seconds: float = 0
    outcomes: list[Outcome] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)

    def algorithm(self, more: Settings | None = None) -> Algorithm:
        return presets.build(self.name, {**self.given, **(more or {})})


def entries(models: Iterable[str] | Mapping[str, str] | str, shared: Settings) -> list[ModelEntry]:
    """Each of the `shared` options goes to the models that have it and do not set it."""
    if not isinstance(models, Mapping):
        models = {each: each for each in ([models] if isinstance(models, str) else models)}
    if not models:
        raise GraftrecError("nothing to compare. Name the models: --model lightgcn --model ease.")
    listed, unclaimed = [], dict(shared)
    for label, text in models.items():
        name, inline = presets.parse_model(text)
        # Shared options may choose parts, such as the backbone, that bring options of their own.
        valid = presets.preset(name).build({**shared, **inline}).settings
        own = {key: value for key, value in shared.items() if key in valid}
        unclaimed = {key: value for key, value in unclaimed.items() if key not in own}
        listed.append(ModelEntry(label, name, own | inline))
        listed[-1].algorithm()
    if unclaimed:
        raise GraftrecError(f"none of the models has an option {quote(next(iter(unclaimed)))}.")
    return listed
