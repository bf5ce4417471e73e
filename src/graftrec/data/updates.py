"""The record of what came into a dataset by `update`, which a refit must not lose."""

import zlib
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from graftrec.data.links import LinkList
from graftrec.data.posted import Posted
from graftrec.data.vocabulary import is_among


@dataclass(frozen=True)
class SentTable:
    """Rows of a user or item table as text, so that another fit can encode them its own way."""

    name: str
    ids: pd.Index
    columns: list[str]
    cells: list[pd.Index]
    """One for each of `columns`, with an entry for each of `ids`."""
    embeddings: dict[str, np.ndarray]
    """By name, with a row for each of `ids`."""

    @property
    def names(self) -> list[str]:
        return [*self.columns, *self.embeddings]

    def keep(self, rows: np.ndarray) -> "SentTable":
        vectors = {name: each[rows] for name, each in self.embeddings.items()}
        return replace(
            self, ids=self.ids[rows], cells=[x[rows] for x in self.cells], embeddings=vectors
        )

    def without(self, names: list[str]) -> "SentTable":
        kept = {x: y for x, y in zip(self.columns, self.cells, strict=True) if x not in names}
        vectors = {name: each for name, each in self.embeddings.items() if name not in names}
        return replace(self, columns=list(kept), cells=list(kept.values()), embeddings=vectors)

    def changed_since(self, earlier: list["SentTable"]) -> "SentTable":
        """The rows of the ids that no `earlier` table describes in the same way."""
        alike = [each._digests() for each in earlier if each.names == self.names]
        known = np.concatenate([np.empty(0, np.uint64), *alike])
        return self.keep(~pd.Index(self._digests()).isin(known))

    def _digests(self) -> np.ndarray:
        """For each row, a hash of all the rows of its id."""
        vectors = (list(map(zlib.crc32, each)) for each in self.embeddings.values())
        frame = pd.DataFrame(dict(enumerate([self.ids, *self.cells, *vectors])))
        hashes = pd.util.hash_pandas_object(frame, index=False)
        return hashes.groupby(frame[0]).transform("sum").to_numpy()


@dataclass(frozen=True)
class Updates:
    """What a dataset has from updates, and not from the tables that it was fitted on."""

    first_orders: dict[str, int]
    """For "events" and "guests", if any came by update: the `order` at which those begin."""
    tables: dict[str, list[SentTable]]
    """For "user" and "item", the tables in the order in which they were sent."""
    links: dict[str, LinkList]
    """For "user" and "item", if any were sent."""
    posted: Posted

    @classmethod
    def none(cls) -> "Updates":
        return cls({}, {"user": [], "item": []}, {}, Posted({}, {}))

    def with_events(self, field: str, next_order: int) -> "Updates":
        """Noting that the dataset's `field` is about to gain events, numbered from `next_order`."""
        return replace(self, first_orders={field: next_order} | self.first_orders)

    def with_table(self, role: str, sent: SentTable) -> "Updates":
        """With one more table, and without the earlier rows that it replaces in full."""
        tables = [
            each.keep(~is_among(each.ids, sent.ids)) if set(each.names) <= set(sent.names) else each
            for each in self.tables[role]
        ]
        tables = [each for each in (*tables, sent) if len(each.ids)]
        return replace(self, tables=self.tables | {role: tables})

    def without(self, role: str, ids: pd.Index) -> "Updates":
        """Without the rows of these users or items, and without links from or to them."""
        tables = (each.keep(~is_among(each.ids, ids)) for each in self.tables[role])
        links = dict(self.links)
        if (own := links.get(role)) is not None:
            links[role] = own[~(is_among(own.sources, ids) | is_among(own.targets, ids))]
        return replace(
            self, tables=self.tables | {role: [x for x in tables if len(x.ids)]}, links=links
        )

    def with_links(self, role: str, sent: LinkList) -> "Updates":
        return replace(self, links=self.links | {role: self.links.get(role, sent[:0]) + sent})
