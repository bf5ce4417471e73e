"""What can be done to a model by the name of its file."""

import os
from pathlib import Path
from typing import Any

from filelock import FileLock

from graftrec.data.reading import read_dataset
from graftrec.data.rules import Rules
from graftrec.data.summary import Summary
from graftrec.data.tables import Source
from graftrec.files import PathLike, check_output
from graftrec.model.archive import is_archive
from graftrec.model.card import ModelCard
from graftrec.model.recommender import Recommender, load
from graftrec.messages import count


class Description(ModelCard, frozen=True):
    """A model's card, and what it holds now that updates may have added to it."""

    events: int
    users: int
    items: int
    retired: int

    def __str__(self) -> str:
        options = ", ".join(f"{k}={v}" for k, v in self.options.items() if v is not None)
        lines = [
            f"{self.name} model of {count(self.events, 'event')}, {count(self.users, 'user')} and "
            f"{count(self.items, 'item')}, {self.retired:,} of them retired",
            f"fitted with seed {self.seed}{', for repeats,' * self.repeats} on {self.summary}",
            f"options: {options or 'none'}",
            *([f"held out: {self.validation.rows}"] if self.validation else []),
            self.evidence(),
        ]
        return "\n".join(lines)


def inspect(source: Recommender | Source) -> Description | Summary:
    """How a model was fitted and how well it did; or what `fit` would make of some events.

    Print the result, or call its `model_dump()` for a dictionary.
    """
    if isinstance(source, str | os.PathLike) and is_archive(Path(source).expanduser()):
        source = load(source)
    if not isinstance(source, Recommender):
        return read_dataset(source, None, None, Rules())[1]
    users, items = source.data.shape
    retired = int(source.retired.isin(source.data.items.ids).sum())
    events = len(source.data.events)
    return Description(
        **dict(source.card), events=events, users=users, items=items, retired=retired
    )


def update(path: PathLike, output: PathLike | None = None, **changes: Any) -> Recommender:
    """`Recommender.update` on a saved model, written back in place unless `output` is given."""
    output = Path(output or path).expanduser()
    check_output(output, [x for x in changes.values() if isinstance(x, str | os.PathLike)])
    # Without the lock, the later of two updates at once would undo the earlier.
    with FileLock(output.resolve().with_name(f".{output.resolve().name}.lock")):
        model = load(path).update(**changes)
        model.save(output)
    return model
