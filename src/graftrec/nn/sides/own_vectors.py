"""The user's own tables of vectors as the side."""

from functools import cached_property

import numpy as np
import pandas as pd

from graftrec.data.dataset import Dataset
from graftrec.data.vocabulary import Vocabulary
from graftrec.io.features import FeatureTable, read_vectors
from graftrec.messages import GraftrecError, examples, note
from graftrec.nn.graph import Graph
from graftrec.nn.network import Train, Vectors
from graftrec.nn.sides.side import Side, completed
from graftrec.options import FileName, Options

Table = tuple[pd.Index, np.ndarray]


class OwnVectorsSide(Side):
    """Embeddings of users, of items or of both, read from the user's files."""

    class Config(Options):
        user_vectors: FileName | None = None
        """A table of ids, each with a list of numbers or with a column for each."""
        item_vectors: FileName | None = None
        """The same for items. One of the two tables is enough."""
        side_independent: bool = False
        """Whether they were made without these events. If not, nothing can be validated."""

    def check(self, data: Dataset) -> None:
        users, items = self._tables(data)
        if users is None and items is None:
            raise GraftrecError(
                "side=vectors needs a table. Name its file: --set item_vectors=FILE or "
                "--set user_vectors=FILE."
            )
        if users and items and users[1].shape[1] != items[1].shape[1]:
            raise GraftrecError(
                f"the user vectors have {users[1].shape[1]} numbers and the item vectors "
                f"{items[1].shape[1]}. Give them one width, or give only one table."
            )
        for role, table, ids in ("user", users, data.users.ids), ("item", items, data.items.ids):
            if table is None or (lacking := ids[~ids.isin(table[0])]).empty:
                continue
            some = f"{len(lacking):,} of the {role}s ({examples(list(lacking[:4]))})"
            if len(lacking) == len(ids):
                raise GraftrecError(f"{role}_vectors lacks all {some}. Write the ids the same way.")
            note(f"{role}_vectors lacks {some}, which get the mean of their partners' vectors.")

    def has_seen(self, rows: Dataset) -> bool:
        return not self.config.side_independent

    def vectors(self, graph: Graph, width: int, train: Train) -> Vectors:
        return completed(graph.data, *self._tables(graph.data))

    def _tables(self, data: Dataset) -> list[Table | None]:
        def read(path: str | None, role: str, known: Vocabulary) -> Table | None:
            if path is not None and role not in self._read:
                self._read[role] = read_vectors(FeatureTable.read(path, role, data.rules, known))
            return self._read.get(role)

        return [
            read(self.config.user_vectors, "user", data.users),
            read(self.config.item_vectors, "item", data.items),
        ]

    @cached_property
    def _read(self) -> dict[str, Table]:
        return {}
