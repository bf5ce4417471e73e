"""A user or item table, and its rows as features."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
import scipy.sparse as sp

from graftrec.data.anchors import anchor_tokens
from graftrec.data.features import ColumnEncoder, Features
from graftrec.data.names import USUAL_NAMES, is_made_up, plain
from graftrec.data.schema import Schema
from graftrec.data.updates import SentTable
from graftrec.data.vocabulary import UNKNOWN, Vocabulary
from graftrec.io.columns import key_column, leaf, named
from graftrec.io.embeddings import as_cells, embedding_columns, vector_blocks
from graftrec.io.encoders import encode
from graftrec.io.ids import read_ids, without_rounded_ids
from graftrec.io.infer_types import holds_titles
from graftrec.io.sources import read_table
from graftrec.io.table import FOOTER, Column, Source, Table, need_room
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
        if len(table.column(name).values) < len(table) and not embedding_columns(
            table, table.names, rules
        ):
            cells = pd.DataFrame({each: table.column(each).codes for each in table.names})
            table = table.leave_out(cells.duplicated().to_numpy(), "the same cells as another")
        return cls(table, read_ids(table.column(name), known), rules)

    @classmethod
    def from_sent(cls, sent: SentTable, rules: Schema) -> "FeatureTable":
        cells = {"": sent.ids, **dict(zip(sent.columns, sent.cells, strict=True))}
        cells |= {name: as_cells(vectors) for name, vectors in sent.embeddings.items()}
        table = Table(sent.name, pd.DataFrame(cells), has_header=False)
        return cls(table, table.column(""), rules.with_embeddings(sent.embeddings))

    def as_sent(self, columns: list[str], embeddings: dict[str, np.ndarray]) -> SentTable:
        """The ids and these columns, in the form in which a model keeps an update's table."""
        cells = [pd.Index(self.table.column(name).cells) for name in columns]
        return SentTable(self.name, pd.Index(self.key.cells), columns, cells, embeddings)

    def is_keyed_as(self, ids: Column) -> bool:
        return plain(self.key.name) == plain(ids.name) and not is_made_up(ids.name)

    def names_users(self, name: str) -> bool:
        """Whether a column of an item table holds user ids, as that of who tagged an item does."""
        return plain(name) == plain(self.rules.user_col or "-x") and not is_made_up(name)

    def has_any(self, encoders: tuple[ColumnEncoder, ...]) -> bool:
        return any(map(self._has, encoders))

    def _has(self, encoder: ColumnEncoder) -> bool:
        find = self.find_embedding if encoder.kind == "embedding" else self.find
        return find(encoder.name) is not None

    def lacking(self, learned: list[str]) -> GraftrecError:
        return GraftrecError(
            f"{self.name} has none of the columns that the model learned from: "
            f"{examples(learned, 20)}."
        )

    @property
    def name(self) -> str:
        return self.table.name

    @property
    def parts(self) -> tuple["FeatureTable", ...]:
        """The tables as they were given."""
        return self.stacked_from or (self,)

    @property
    def columns(self) -> list[str]:
        """The columns that may become tokens and values for rules: all but the embeddings."""
        taken = {name for own in self.embedding_columns.values() for name in own}
        return [name for name in self._names if name not in taken]

    @cached_property
    def embedding_columns(self) -> dict[str, list[str]]:
        """For each embedding's name, the columns that hold it."""
        if self.stacked_from:
            return {x: y for each in self.stacked_from for x, y in each.embedding_columns.items()}
        return embedding_columns(self.table, self._names, self.rules)

    @property
    def _names(self) -> list[str]:
        # A nameless column under a header is a saved row number or a trailing separator.
        chosen = set(map(plain, self.rules.feature_kinds))
        return [
            name
            for name in self.table.names
            if name != self.key.name
            and not (self.table.has_header and is_made_up(name) and plain(name) not in chosen)
        ]

    def find_embedding(self, name: str) -> list[str] | None:
        """Its columns that hold the embedding which a model knows by `name`."""
        return next((y for x, y in self.embedding_columns.items() if plain(x) == plain(name)), None)

    def embeddings(
        self, widths: Mapping[str, int | None], vocabulary: Vocabulary
    ) -> dict[str, np.ndarray]:
        """For each name, a row for each id of `vocabulary`, of zeros where it has no vector.

        A width of None is taken from the table, and that name is left out if no row has one.
        """
        found: dict[str, np.ndarray] = {}
        for name, width in widths.items():
            vectors = None if width is None else np.zeros((len(vocabulary), width), np.float32)
            for part in self.parts:
                if columns := part.find_embedding(name):
                    vectors = part._filled(vectors, columns, vocabulary)
            found |= {} if vectors is None else {name: vectors}
        return found

    def _filled(
        self, vectors: np.ndarray | None, columns: list[str], vocabulary: Vocabulary
    ) -> np.ndarray | None:
        """`vectors`, or else a new array, with the rows that these columns give."""
        owners = self.key.numbers_in(vocabulary)
        for rows, block in vector_blocks(self.table, columns):
            if vectors is None:
                need_room(4 * len(vocabulary) * block.shape[1], self.name)
                vectors = np.zeros((len(vocabulary), block.shape[1]), np.float32)
            if block.shape[1] != vectors.shape[1]:
                raise GraftrecError(
                    f"{self.name}: the vectors in {examples(columns, 1)} have {block.shape[1]} "
                    f"numbers, and the earlier ones {vectors.shape[1]}. Give them one width."
                )
            rows, block = rows[owners[rows] != UNKNOWN], block[owners[rows] != UNKNOWN]
            before, vectors[owners[rows]] = vectors[owners[rows]], block
            differs = (vectors[owners[rows]] != block).any(axis=1)
            differs |= before.any(axis=1) & (before != block).any(axis=1)
            if differs.any():
                is_twice = np.arange(len(self.key.values)) == self.key.codes[rows[differs][0]]
                self.key.reject(is_twice, "has more than one vector.")
        return vectors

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
        if not (self.has_any(encoders) or self.embedding_columns):
            raise self.lacking([encoder.name for encoder in encoders])
        owners = self.key.numbers_in(vocabulary)
        table, owners = self.table.keep(owners >= 0), owners[owners >= 0]
        blocks = []
        for encoder in encoders:
            if encoder.kind == "embedding":
                anchors = np.array(encoder.anchors)
                [vectors] = self.embeddings({encoder.name: anchors.shape[1]}, vocabulary).values()
                blocks.append(anchor_tokens(anchors, vectors))
                continue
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
        has = list(map(self._has, features.encoders))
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
    """The ids that have a vector, and those vectors, which are all the other columns in a row."""
    table, ids = source.table, Vocabulary(pd.Index(source.key.values))
    names = [
        x for x in table.names if x != source.key.name and not (table.has_header and is_made_up(x))
    ]
    if not names or (vectors := source._filled(None, names, ids)) is None:
        raise GraftrecError(f"{table.name} has ids but no numbers.")
    return ids.ids[has_one := vectors.any(axis=1)], vectors[has_one]
