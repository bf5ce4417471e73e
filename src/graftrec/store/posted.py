"""A row of the store: one posted event, as the model's data rules read it, or an erasure."""

from typing import NamedTuple, Self

from graftrec.data.events import NO_SESSION


class PostedEvent(NamedTuple):
    """The fields from `time` on are those of `Events`, with None for a missing value."""

    number: int
    """Its place in the store, or 0 until it has one."""
    event_key: int | None
    """A hash of the id that its sender gave it."""
    received: float
    """In seconds since 1970."""
    owner: int
    """The `id_key` of its user or, if it has none, its `session`."""
    subject: int | None = None
    """Where items are users, the `id_key` of its item."""
    user: str | None = None
    item: str | None = None
    """None in an erasure."""
    session: int = NO_SESSION
    """A hash of the session's id."""
    time: float | None = None
    rating: float | None = None
    weight: float | None = None
    quantity: float | None = None
    action: int = 0
    kind: str | None = None
    """The name of its type, since a refit numbers the types anew."""

    @classmethod
    def erasure(cls, number: int, owner: int) -> Self:
        return cls(number, None, 0.0, owner)

    @property
    def people(self) -> tuple[int, ...]:
        """The keys of those whose erasure takes this event along."""
        return (self.owner,) if self.subject is None else (self.owner, self.subject)
