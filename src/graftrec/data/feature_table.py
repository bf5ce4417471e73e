"""Reading a user or item table, and joining it to the events."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import scipy.sparse as sp

from graftrec.data.columns import key_column, named, title_column
from graftrec.data.features import ColumnEncoder, Features
from graftrec.data.ids import Vocabulary, read_ids
from graftrec.data.kinds import guess_kind
from graftrec.data.matrices import scaled, with_rows
from graftrec.data.names import is_made_up, plain
from graftrec.data.rules import Rules
from graftrec.data.tables import Column, Source, Table, read_table
from graftrec.messages import GraftrecError, examples, note, quote

_FOOTER = r"(?i)(?:grand )?totals?:?|sum:?|`{3}"


@dataclass(frozen=True)
class FeatureTable:
    """A table with its ids. An id may have several rows, whose tokens are pooled."""

    table: Table
    key: Column
    rules: Rules

    @classmethod
    def read(cls, source: Source, role: str, rules: Rules, known: Vocabulary) -> "FeatureTable":
        table = read_table(source, f"{role}s", known.ids)
        name = key_column(table, role, rules)
        key = table.column(name)
        if key.filled.empty:
            raise GraftrecError(f"{table.name} has no ids: column {quote(name)} is always blank.")
        # A spreadsheet's last line would otherwise be recommended as an item.
        has_id, last = key.filled_rows(), key.values.iloc[key.codes[-1]]
        if len(table) > 1 and re.fullmatch(_FOOTER, last) and last not in known.ids:
            note(f"{table.name}: left out the last row, {quote(last)}.")
            has_id[-1] = False
        table = table.keep(has_id)
        return cls(table, read_ids(table.column(name), known), rules)

    @property
    def name(self) -> str:
        return self.table.name

    def matches(self, in_events: Column) -> int:
        """How many of the events' ids have a row here. None at all is an error."""
        matched = int(in_events.values.isin(self.key.values).sum())
        if matched == 0:
            here, there = self.name, in_events.table
            raise GraftrecError(
                f"none of the {len(self.key.values):,} ids in {here} (column "
                f"{quote(self.key.name)}) occur in {there}.\n"
                f"  {here} has {examples(list(self.key.values[:3]))}; "
                f"{there} has {examples(list(in_events.values[:3]))}.\n"
                f"  Write the ids the same way in both, in a column called {quote(in_events.name)}."
            )
        return matched

    def fit_features(self, vocabulary: Vocabulary) -> Features | None:
        """Choose a kind and tokens for each column; None if no column is left."""
        chosen = {plain(name): kind for name, kind in self.rules.feature_kinds.items()}
        owners = vocabulary.find_rows(self.key)
        encoders = []
        for name in self.table.names:
            # A nameless column under a header is a saved row number or a trailing separator.
            nameless = self.table.has_header and is_made_up(name)
            kind = chosen.get(plain(name), "ignore" if nameless else None)
            if name != self.key.name and kind != "ignore":
                column = self.table.column(name)
                kind = kind or guess_kind(column)
                encoders.append(ColumnEncoder.fit(column, kind, owners, self.rules.date_order))
        return self.encode(tuple(encoders), vocabulary) if encoders else None

    def encode(self, encoders: tuple[ColumnEncoder, ...], vocabulary: Vocabulary) -> Features:
        """A row for each id of `vocabulary`. A column that this table lacks is blank."""
        if not any(named(self.table, encoder.name) for encoder in encoders):
            raise GraftrecError(
                f"{self.name} has none of the columns that the model learned from: "
                f"{examples([encoder.name for encoder in encoders], 20)}."
            )
        owners = vocabulary.find_rows(self.key)
        table, owners = self.table.keep(owners >= 0), owners[owners >= 0]
        blank = Table(table.name, pd.DataFrame({"": ""}, index=table.frame.index)).column("")
        blocks = []
        for encoder in encoders:
            name = named(table, encoder.name)
            column = blank if name is None else table.column(name)
            blocks.append(encoder.encode(column, owners, len(vocabulary)))
        return Features(encoders, sp.hstack(blocks, format="csr"))

    def titles(self, vocabulary: Vocabulary, name: str | None) -> pd.Index:
        """The first title of each id in column `name`, or the empty string."""
        titles = pd.Series(dtype="str")
        if name is not None and (found := named(self.table, name)) is not None:
            column = self.table.column(found)
            titles = column.values.iloc[column.codes].set_axis(vocabulary.find_rows(self.key))
        first = titles[titles != ""].groupby(level=0).first()
        return pd.Index(first.reindex(np.arange(len(vocabulary)), fill_value=""), dtype="str")

    def prose(self, vocabulary: Vocabulary, features: Features) -> pd.Index | None:
        """Each id's columns of text, joined. None if the table has no such column."""
        texts = [self.titles(vocabulary, x.name) for x in features.encoders if x.kind == "text"]
        return pd.Index(map(" ".join, zip(*texts, strict=True)), dtype="str") if texts else None

    def describe(self, features: Features, vocabulary: Vocabulary, rows: np.ndarray) -> Features:
        """`features` with these rows read from this table. A column that it lacks is kept."""
        has = [named(self.table, encoder.name) is not None for encoder in features.encoders]
        given = np.repeat(has, [len(encoder.tokens) for encoder in features.encoders])
        read = self.encode(features.encoders, vocabulary.subset(rows)).matrix
        fresh = scaled(read, columns=given) + scaled(features.matrix[rows], columns=~given)
        return replace(features, matrix=with_rows(features.matrix, rows, fresh))

    def title_column(self) -> str | None:
        return title_column(self.table, self.key.name, self.rules)
