"""What was understood of the data, so that a wrong column or join is seen at once."""

from typing import Any

from pydantic import BaseModel, computed_field

from graftrec.data.events import as_day
from graftrec.io.table import Table
from graftrec.messages import Readable, count, examples, printable, quote

PLACES_KEPT, PLACES_SHOWN = 100, 5


class ColumnSummary(BaseModel, frozen=True):
    """How one column of a user or item table was encoded."""

    name: str
    kind: str
    tokens: int
    """Or the width of an embedding."""
    useless: str | None = None
    """Why it was not even encoded."""

    def __str__(self) -> str:
        if not self.tokens:
            return f"{quote(self.name)}: {self.useless or 'nothing repeats'}, so of no use"
        unit = {"text": "word", "number": "bin", "date": "bin", "embedding": "number"}.get(
            self.kind, "value"
        )
        return f"{quote(self.name)}: {self.kind}, {count(self.tokens, unit)}"


class _OfTable(Readable, BaseModel, frozen=True):
    name: str
    left_out: dict[str, int] = {}
    """Rows that could not be used, by reason."""
    left_out_at: dict[str, list[str]] = {}
    """Where the first of them are."""

    def left_out_lines(self) -> list[str]:
        lines = []
        for reason, rows in self.left_out.items():
            places = self.left_out_at.get(reason, [])[:PLACES_SHOWN]
            where = f" ({', '.join(places)}{', ...' * (rows > len(places))})" * bool(places)
            lines.append(f"left out {count(rows, 'row')} with {reason}{where}")
        return lines


def left_out_of(table: Table) -> dict[str, Any]:
    """The fields of a summary that tell which rows of `table` were left out."""
    return {
        "left_out": {reason: len(rows) for reason, rows in table.left_out.items()},
        "left_out_at": {
            reason: [*map(table.origin.place, rows[:PLACES_KEPT])]
            for reason, rows in table.left_out.items()
        },
    }


def left_out_lines(table: Table) -> list[str]:
    return _OfTable(name=table.name, **left_out_of(table)).left_out_lines()


class TableSummary(_OfTable, frozen=True):
    """What was understood of one user or item table."""

    role: str
    key: str
    ids: int
    matched: int | None
    """How many of its ids are in the events, if there are any."""
    columns: list[ColumnSummary]
    pooled: int = 0
    """How many ids have several rows."""
    from_events: bool = False

    def lines(self, in_events: int = 0) -> list[str]:
        heading, details = f"{self.name}: {count(self.ids, self.role)}, by {quote(self.key)}", []
        if self.from_events:
            heading = (
                f"{self.role} features from {self.name}, by each {self.role}'s commonest value"
            )
        elif self.matched is not None:
            share = self.matched * 1000 // in_events / 10  # Rounded down: 100% means all.
            lacking, extra = in_events - self.matched, self.ids - self.matched
            details.append(
                f"describes {share:g}% of the {self.role}s in the events"
                + f"; {lacking:,} of them with no row" * bool(lacking)
                + f"; {extra:,} more with no events" * bool(extra)
            )
        if self.pooled:
            details.append(f"{count(self.pooled, self.role)} with several rows, which are pooled")
        details += [*self.left_out_lines(), *map(str, self.columns)]
        return [heading, *(f"  {line}" for line in details)]

    def __str__(self) -> str:
        return "\n".join(map(printable, self.model_copy(update={"matched": None}).lines()))


class LinkSummary(_OfTable, frozen=True):
    """What was understood of one table of links."""

    role: str
    links: int
    ids: int
    new: int
    """How many of its ids occur nowhere else."""
    columns: dict[str, str]

    def lines(self) -> list[str]:
        details = [", ".join(f"{role} = {quote(name)}" for role, name in self.columns.items())]
        details += [f"{count(self.new, self.role)} known only from links"] * bool(self.new)
        heading = f"{self.name}: {count(self.links, 'link')} among {count(self.ids, self.role)}"
        return [heading, *(f"  {line}" for line in details + self.left_out_lines())]


class Summary(_OfTable, frozen=True):
    """What was understood of the events and their tables."""

    events: int
    """The number of events that have a user, or of all events in a log of sessions."""
    users: int
    sessions: int = 0
    """Only a log with no users counts its sessions."""
    items: int
    guests: int = 0
    columns: dict[str, str]
    unused_columns: list[str]
    repeats: int
    min_rating: float | None
    disliked: int
    returns: int = 0
    impressions: int = 0
    """Rows in which an item was only shown. They are not among the events."""
    readings: list[str] = []
    """For each column of event types or outcomes, how its values were taken."""
    goal: str | None = None
    unrated: float | None = None
    items_are_users: bool = False
    time_span: tuple[float, float] | None
    tables: list[TableSummary]
    links: list[LinkSummary] = []
    most_popular: list[str]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def sparsity(self) -> float:
        """The share of (user, item) pairs with no event."""
        return 1 - (self.events - self.repeats) / ((self.users or self.sessions) * self.items)

    @property
    def _owner(self) -> str:
        return "session" if self.sessions else "user"

    def __str__(self) -> str:
        lines = [
            f"{self.name}: {count(self.events, 'event')}, "
            f"{count(self.users or self.sessions, self._owner)}, {count(self.items, 'item')}",
            *(f"  {line}" for line in self._details()),
        ]
        for table in self.tables:
            lines += table.lines(self.users if table.role == "user" else self.items)
        lines += [line for each in self.links for line in each.lines()]
        lines.append(f"most popular: {examples(self.most_popular, len(self.most_popular))}")
        return "\n".join(map(printable, lines))

    def _details(self) -> list[str]:
        lines = [", ".join(f"{role} = {quote(name)}" for role, name in self.columns.items())]
        if self.unused_columns:
            lines.append(f"not used: {examples(self.unused_columns, 20)}")
        lines += [*self.left_out_lines(), *self.readings]
        if self.impressions:
            rows = count(self.impressions, "more row")
            lines.append(f"{rows} with no like or dislike: those items can still be recommended")
        if self.goal is not None:
            lines.append(f"the goal is {quote(self.goal)}: other events count as evidence for it")
        if "weight" in self.columns:
            lines.append(f"{quote(self.columns['weight'])} holds amounts: more is a stronger like")
        if self.unrated is not None:
            lines.append(f"a rating of {self.unrated:g} means none was given, and counts as liked")
        if self.items_are_users:
            lines.append("the items are users: nobody is recommended to themselves")
        if self.sessions:
            lines.append(
                "no users: the model learns from the sessions, and keeps none of their ids"
            )
        if self.guests:
            also = ", and by session towards similarity" * ("session" in self.columns)
            lines.append(
                f"{count(self.guests, 'more event')} with no user: guests count towards "
                f"popularity and trends{also}"
            )
        if self.repeats:
            lines.append(f"{count(self.repeats, 'repeat')} of a {self._owner} and item")
        if self.returns:
            lines.append(f"{count(self.returns, 'return')}, netted against purchases")
        if self.readings or self.columns.keys() & {"quantity", "event", "weight"}:
            low = "" if self.min_rating is None else f"rated below {self.min_rating:g}, "
            if self.disliked:
                pairs = count(self.disliked, "pair")
                lines.append(f"{pairs} {low}disliked, undone or of no weight: seen, not liked")
        elif self.min_rating is not None:
            low = count(self.disliked, "rating")
            lines.append(f"{low} below {self.min_rating:g}: seen, not liked")
        elif "rating" in self.columns:
            lines.append("all ratings are the same, so they are ignored")
        each = (self.events - self.repeats) / (self.users or self.sessions)
        lines.append(f"sparsity {self.sparsity:.3%}: {each:,.1f} items a {self._owner}")
        if self.time_span is not None:
            lines.append("from {} to {}".format(*map(as_day, self.time_span)))
        return lines
