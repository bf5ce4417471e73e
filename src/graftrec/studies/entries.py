"""A model in a comparison, and the results of its runs."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np

from graftrec import presets
from graftrec.algorithm import Algorithm, Settings
from graftrec.messages import GraftrecError, quote
from graftrec.studies.protocol import Protocol

Models = Iterable[str] | Mapping[str, str] | str
"""Names with or without options, as in "graphtransfer:fusion=sum", or those by label."""


@dataclass(frozen=True)
class Outcome:
    """What one seed of a model gave."""

    picks: np.ndarray
    """The tested lists, (tested users, k)."""
    seed: int | None = None
    seconds: float | None = None
    """The time of the fit. Like the seed, it is unknown for another system's lists."""
    nodes: list[np.ndarray] = field(default_factory=list)
    """The embeddings of some users and of some items, if it scores by their dot product."""
    stopping: Settings = field(default_factory=dict)
    """The epochs, and whatever else a single run chooses for itself."""


@dataclass
class ModelEntry:
    """One row of a comparison. Running it fills in the fields after `protocol`."""

    label: str
    name: str
    given: Settings
    """The options that the user set. They are never tuned."""
    protocol: Protocol = field(default_factory=Protocol)
    chosen: Settings = field(default_factory=dict)
    """The options that the search chose."""
    trials: int = 0
    tuning_seconds: float = 0
    outcomes: list[Outcome] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    cut_short: str | None = None
    """What stopped one of its runs before it had converged, such as "the budget"."""

    def algorithm(self, more: Settings | None = None) -> Algorithm:
        """The model with the protocol's options, then the user's, then `more`."""
        defaults = self.protocol.defaults(presets.build(self.name, self.given))
        return presets.build(self.name, {**defaults, **self.given, **(more or {})})


def model_entries(models: Models, shared: Settings, protocol: Protocol) -> list[ModelEntry]:
    """An entry for each model. A `shared` option goes to those that have it and do not set it."""
    entries, unclaimed = [], dict(shared)
    for label, text in _by_label(models).items():
        name, inline = presets.parse_model(text)
        # Shared options may choose parts, such as the backbone, that bring options of their own.
        valid = presets.preset(name).build({**shared, **inline}).settings
        own = {key: value for key, value in shared.items() if key in valid}
        unclaimed = {key: value for key, value in unclaimed.items() if key not in own}
        entries.append(ModelEntry(label, name, own | inline, protocol))
        entries[-1].algorithm()
    if unclaimed:
        raise GraftrecError(f"none of the models has an option {quote(next(iter(unclaimed)))}.")
    return entries


def _by_label(models: Models) -> dict[str, str]:
    if isinstance(models, Mapping):
        pairs = list(models.items())
    else:
        is_several = isinstance(models, Iterable) and not isinstance(models, str)
        pairs = [(each, each) for each in (models if is_several else [models])]
    for _, model in pairs:
        if not isinstance(model, str):
            kind = model.__name__ if isinstance(model, type) else type(model).__name__
            raise GraftrecError(
                f'compare fits each model itself, so it takes names such as "ease:l2=20", and '
                f"not a {kind}.\n  To compare a fitted model or another system, give its "
                "recommendations as lists={NAME: TABLE} with test=. A network of your own gets a "
                "name when you add it to graftrec.nn.backbones.BACKBONES."
            )
    return {str(label): model for label, model in pairs}
