"""What a model holds, in words."""

from graftrec.messages import Readable, count, printable
from graftrec.model.card import ModelCard
from graftrec.model.file.format import Contents


class Description(Readable, ModelCard, frozen=True):
    """A model's card, and what it holds now that updates may have added to it."""

    events: int
    users: int
    items: int
    retired: int

    @classmethod
    def of(cls, model: Contents) -> "Description":
        (users, items), events = model.data.shape, len(model.data.events)
        retired = int(model.retired.isin(model.data.items.ids).sum())
        return cls(**dict(model.card), events=events, users=users, items=items, retired=retired)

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
        return "\n".join(map(printable, "\n".join(lines).split("\n")))
