"""A user or item table, and its rows as features."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import scipy.sparse as sp

from graftrec.data.features import ColumnEncoder, Features
from graftrec.data.names import USUAL_NAMES, is_made_up, plain
from graftrec.data.schema import Schema
from graftrec.data.updates import SentTable
from graftrec.data.vocabulary import Vocabulary
from graftrec.io.columns import key_column, leaf, named
from graftrec.io.encoders import encode
from graftrec.io.ids import read_ids, without_rounded_ids
from graftrec.io.infer_types import holds_titles
from graftrec.io.parse import parse_numbers
from graftrec.io.sources import read_table
from graftrec.io.table import FOOTER, Column, Source, Table
from graftrec.messages import GraftrecError, examples, quote
from graftrec.util.sparse import scaled, with_rows


@dataclass(frozen=True)
class FeatureTable:
    """A table with its ids. An id may have several rows, whose tokens are pooled."""

    table: Table
    key: Column
    rules: Schema
    from_events: bool = False
    stacked_from: tuple["FeatureTable", ...] = ()
    """The tables whose rows it holds, if they are several."""

    @classmethod
    def read(cls, source: Source, role: str, rules: Schema, known: Vocabulary) -> "FeatureTable":
        return cls.from_table(read_table(source, f"{role}s", known.ids), role, rules, known)

    @classmethod
    def read_each(
        cls, sources: Source | None, role: str, rules: Schema, known: Vocabulary
    ) -> list["FeatureTable"]:
        """Read none, one or a list of tables."""
        listed = sources if isinstance(sources, list | tuple) else [sources]
        return [cls.read(each, role, rules, known) for each in listed if each is not None]

    @classmethod
    def from_table(
        cls, table: Table, role: str, rules: Schema, known: Vocabulary
    ) -> "FeatureTable":
        """Find the ids, and leave out the rows that have none or that repeat another."""
        name = key_column(table, role, rules)
        key = table.column(name)
        if key.filled.empty:
            raise GraftrecError(f"{table.name} has no ids: column {quote(name)} is always blank.")
        # A spreadsheet's last line would otherwise be recommended as an item.
        last = key.values.iloc[key.codes[-1]]
        if len(table) > 1 and re.fullmatch(FOOTER, last) and last not in known.ids:
            table = table.leave_out(np.arange(len(table)) == len(table) - 1, "a total")
        table = table.leave_out(~table.column(name).filled_rows(), f"no {role}")
        table = without_rounded_ids(table, name)
        if len(table.column(name).values) < len(table):
            cells = pd.DataFrame({each: table.column(each).codes for each in table.names})
            table = table.leave_out(cells.duplicated().to_numpy(), "the same cells as another")
        return cls(table, read_ids(table.column(name), known), rules)

    @classmethod
    def from_sent(cls, sent: SentTable, rules: Schema) -> "FeatureTable":
        cells = {"": sent.ids, **dict(zip(sent.columns, sent.cells, strict=True))}
        table = Table(sent.name, pd.DataFrame(cells), has_header=False)
        return cls(table, table.column(""), rules)

    def as_sent(self, columns: list[str]) -> SentTable:
        """The ids and these columns, in the form in which a model keeps an update's table."""
        cells = [pd.Index(self.table.column(name).cells) for name in columns]
        return SentTable(self.name, pd.Index(self.key.cells), columns, cells)

    def is_keyed_as(self, ids: Column) -> bool:
        return plain(self.key.name) == plain(ids.name) and not is_made_up(ids.name)

    def names_users(self, name: str) -> bool:
        """Whether a column of an item table holds user ids, as that of who tagged an item does."""
        return plain(name) == plain(self.rules.user_col or "-x") and not is_made_up(name)

    def has_any(self, encoders: tuple[ColumnEncoder, ...]) -> bool:
        return any(self.find(encoder.name) for encoder in encoders)

    def require_any(self, encoders: tuple[ColumnEncoder, ...]) -> None:
        if not self.has_any(encoders):
            raise GraftrecError(
                f"{self.name} has none of the columns that the model learned from: "
                f"{examples([encoder.name for encoder in encoders], 20)}."
            )

    @property
    def name(self) -> str:
        return self.table.name

    @property
    def columns(self) -> list[str]:
        """The columns that may be features."""
        # A nameless column under a header is a saved row number or a trailing separator.
        chosen = set(map(plain, self.rules.feature_kinds))
        return [
            name
            for name in self.table.names
            if name != self.key.name
            and not (self.table.has_header and is_made_up(name) and plain(name) not in chosen)
        ]

    def find(self, name: str | None) -> str | None:
        """Its column that a model knows by `name`."""
        return name and named(self.table, name.removesuffix(f" of {self.name}"))

    def title_column(self) -> str | None:
        """The column that people know an item by: as the rules say, or else by a guess."""
        return self.find(self.rules.title_col) or self._likely_title_column()

    def _likely_title_column(self) -> str | None:
        titles = [x for x in self.columns if {plain(x), leaf(x)} & USUAL_NAMES["title"]]
        titles.sort(key=lambda name: plain(name) not in USUAL_NAMES["title"])
        descriptions = [name for name in self.columns if plain(name) == "description"]
        nameless = (x for x in self.columns if is_made_up(x) and holds_titles(self.table.column(x)))
        return next(iter(titles + descriptions), None) or next(nameless, None)

    def encode(self, encoders: tuple[ColumnEncoder, ...], vocabulary: Vocabulary) -> Features:
        """A row for each id of `vocabulary`. A column that this table lacks is blank."""
        self.require_any(encoders)
        owners = self.key.numbers_in(vocabulary)
        table, owners = self.table.keep(owners >= 0), owners[owners >= 0]
        blocks = []
        for encoder in encoders:
            name = self.find(encoder.name)
            column = table.blank_column() if name is None else table.column(name)
            blocks.append(encode(encoder, column, owners, len(vocabulary)))
        return Features(encoders, sp.hstack(blocks, format="csr"))

    def titles(self, vocabulary: Vocabulary, name: str | None) -> pd.Index:
        """The first title of each id in column `name`, or the empty string."""
        titles = pd.Series(dtype="str")
        if (found := self.find(name)) is not None:
            titles = self.table.column(found).cells.set_axis(self.key.numbers_in(vocabulary))
        first = titles[titles != ""].groupby(level=0).first()
        return pd.Index(first.reindex(np.arange(len(vocabulary)), fill_value=""), dtype="str")

    def prose(self, vocabulary: Vocabulary, features: Features) -> pd.Index | None:
        """Each id's columns of text, joined. None if the table has no such column."""
        texts = [self.titles(vocabulary, x.name) for x in features.encoders if x.kind == "text"]
        return pd.Index(map(" ".join, zip(*texts, strict=True)), dtype="str") if texts else None

    def describe(self, features: Features, vocabulary: Vocabulary, rows: np.ndarray) -> Features:
        """`features` with these rows read from this table. A column that it lacks is kept."""
        has = [self.find(encoder.name) is not None for encoder in features.encoders]
        given = np.repeat(has, [len(encoder.tokens) for encoder in features.encoders])
        read = self.encode(features.encoders, vocabulary.subset(rows)).matrix
        fresh = scaled(read, columns=given) + scaled(features.matrix[rows], columns=~given)
        return replace(features, matrix=with_rows(features.matrix, rows, fresh))


def stacked(tables: list[FeatureTable]) -> tuple[FeatureTable, list[dict[str, str]]]:
    """One table with the rows of all, and for each of them what its columns are called there.

    Columns of one name are pooled. Those with no name of their own are told apart by their table's.
    """
    first = tables[0]
    if len(tables) == 1:
        return first, [{name: name for name in first.columns}]
    may_clash = sum(any(map(is_made_up, each.columns)) for each in tables) > 1
    spellings: dict[str, str] = {}
    labels, frames = [], []
    for each in tables:
        own = {x: f"{x} of {each.name}" if may_clash and is_made_up(x) else x for x in each.columns}
        own = {name: spellings.get(plain(label), label) for name, label in own.items()}
        spellings |= {plain(label): label for label in own.values()}
        cells = {label: each.table.column(name).cells for name, label in own.items()}
        labels.append(own)
        frames.append(pd.DataFrame({"": each.key.cells, **cells}))
    name = " and ".join(each.name for each in tables)
    table = Table(name, pd.concat(frames, ignore_index=True), has_header=False)
    return FeatureTable(table, table.column(""), first.rules, stacked_from=tuple(tables)), labels


def read_vectors(source: FeatureTable) -> tuple[pd.Index, np.ndarray]:
    """A table's ids and their vectors. Each other column holds a number, or a list of them."""
    table, key, parts = source.table, source.key, []
    for name in table.names:
        if name == key.name or (table.has_header and is_made_up(name)):
            continue
        column = table.column(name)
        cells = column.values.to_frame()
        if column.values.str.contains(r"^[\[({]|[|\s]|,.*,").any():
            cells = column.values.str.strip("[](){} ").str.split(r"[|,\s]+", expand=True)
        numbers = np.column_stack([parse_numbers(cells[each].fillna("")) for each in cells])
        if (bad := np.isnan(numbers).any(axis=1)).any():
            column.reject(bad, "is not a number, or a list of as many as the others.")
        parts.append(numbers[column.codes])
    if not parts:
        raise GraftrecError(f"{table.name} has ids but no numbers.")
    if (repeated := np.bincount(key.codes) > 1).any():
        key.reject(repeated, "has more than one vector.")
    return pd.Index(key.values.iloc[key.codes]), np.hstack(parts).astype(np.float32)
