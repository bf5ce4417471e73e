"""What can be done to a model by the name of its file."""

from pathlib import Path
from typing import Any

from filelock import FileLock

from graftrec.files import PathLike, check_output, paths_among
from graftrec.messages import GraftrecError, count
from graftrec.model.card import ModelCard
from graftrec.model.recommender import Recommender, load


class Description(ModelCard, frozen=True):
    """A model's card, and what it holds now that updates may have added to it."""

    events: int
    users: int
    items: int
    retired: int

    @property
    def headline(self) -> str:
        return (
            f"{self.name} model of {count(self.events, 'event')}, {count(self.users, 'user')} and "
            f"{count(self.items, 'item')}{f' ({self.retired:,} retired)' * bool(self.retired)}"
        )

    def __str__(self) -> str:
        options = ", ".join(f"{k}={v}" for k, v in self.options.items() if v is not None)
        lines = [
            self.headline,
            f"fitted with seed {self.seed}{', for repeats,' * self.repeats} on {self.summary}",
            f"options: {options or 'none'}",
            *([f"held out: {self.validation.rows}"] if self.validation else []),
            self.evidence(),
        ]
        return "\n".join(lines)


def inspect(model: Recommender | PathLike) -> Description:
    """How a model was fitted, and how well it did.

    Print the result, or call its `model_dump()` for a dictionary.
    """
    model = model if isinstance(model, Recommender) else load(model)
    (users, items), events = model.data.shape, len(model.data.events)
    retired = int(model.retired.isin(model.data.items.ids).sum())
    return Description(**dict(model.card), events=events, users=users, items=items, retired=retired)


def update(path: PathLike, output: PathLike | None = None, **changes: Any) -> Recommender:
    """`Recommender.update` on a saved model, written back in place unless `output` is given."""
    if all(each is None for each in changes.values()):
        raise GraftrecError("nothing to update. Give --events, --users, --items or --retire.")
    output = Path(output or path).expanduser()
    check_output(output, paths_among(*changes.values()))
    # Without the lock, the later of two updates at once would undo the earlier.
    with FileLock(output.resolve().with_name(f".{output.resolve().name}.lock")):
        model = load(path).update(**changes)
        model.save(output)
    return model
