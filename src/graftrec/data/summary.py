"""What was understood of the data, so that a wrong column or join is seen at once."""

from pydantic import BaseModel

from graftrec.data.values import as_day
from graftrec.messages import count, examples, printable, quote


class ColumnSummary(BaseModel, frozen=True):
    name: str
    kind: str
    tokens: int

    def __str__(self) -> str:
        unit = {"text": "word", "number": "bin", "date": "bin"}.get(self.kind, "value")
        detail = count(self.tokens, unit) if self.tokens else "nothing repeats, so of no use"
        return f"{quote(self.name)}: {self.kind}, {detail}"


class TableSummary(BaseModel, frozen=True):
    name: str
    role: str
    key: str
    ids: int
    matched: int
    columns: list[ColumnSummary]

    def lines(self, in_events: int) -> list[str]:
        share = self.matched * 1000 // in_events / 10  # Rounded down: 100% means all.
        extra = f"; {self.ids - self.matched:,} more with no events" * (self.ids > self.matched)
        return [
            f"{self.name}: {count(self.ids, self.role)}, by {quote(self.key)}",
            f"  describes {share:g}% of the {self.role}s in the events{extra}",
            *(f"  {column}" for column in self.columns),
        ]


class Summary(BaseModel, frozen=True):
    name: str
    events: int
    users: int
    items: int
    columns: dict[str, str]
    unused_columns: list[str]
    left_out: dict[str, int]
    repeats: int
    min_rating: float | None
    disliked: int
    returns: int = 0
    time_span: tuple[float, float] | None
    tables: list[TableSummary]
    most_popular: list[str]

    def __str__(self) -> str:
        lines = [
            f"{self.name}: {count(self.events, 'event')}, {count(self.users, 'user')}, "
            f"{count(self.items, 'item')}",
            "  " + ", ".join(f"{role} = {quote(name)}" for role, name in self.columns.items()),
        ]
        if self.unused_columns:
            lines.append(f"  not used: {examples(self.unused_columns, 20)}")
        lines += [f"  left out: {count(n, 'row')} with {why}" for why, n in self.left_out.items()]
        if self.repeats:
            lines.append(f"  {count(self.repeats, 'repeat')} of a user and item")
        if self.returns:
            lines.append(f"  {count(self.returns, 'return')}, netted against purchases")
        if self.columns.keys() & {"quantity", "event", "weight"}:
            low = "" if self.min_rating is None else f"rated below {self.min_rating:g}, "
            if self.disliked:
                pairs = count(self.disliked, "pair")
                lines.append(f"  {pairs} {low}returned in full or of no weight: seen, not liked")
        elif self.min_rating is not None:
            low = count(self.disliked, "rating")
            lines.append(f"  {low} below {self.min_rating:g}: seen, not liked")
        elif "rating" in self.columns:
            lines.append("  all ratings are the same, so they are ignored")
        if self.time_span is not None:
            lines.append("  from {} to {}".format(*map(as_day, self.time_span)))
        for table in self.tables:
            lines += table.lines(self.users if table.role == "user" else self.items)
        lines.append(f"most popular: {examples(self.most_popular, len(self.most_popular))}")
        return "\n".join(map(printable, lines))
