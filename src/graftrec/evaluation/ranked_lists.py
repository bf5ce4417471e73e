"""Reading another system's recommendations, so that they can be scored like a model's."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp

from graftrec.data.schema import Schema
from graftrec.data.vocabulary import UNKNOWN, Vocabulary
from graftrec.io.columns import id_column, named
from graftrec.io.ids import read_ids
from graftrec.io.parse import parse_numbers
from graftrec.io.sources import read_table
from graftrec.io.table import Source, Table
from graftrec.messages import GraftrecError, count, examples, note, quote
from graftrec.scoring.topk import NO_ITEM, place_in_run


@dataclass(frozen=True)
class RankedLists:
    """The lists of the tested users: one entry per listed item, by user and then best first."""

    name: str
    users: np.ndarray
    """For each entry, its user's position among the tested users."""
    items: np.ndarray
    """For each entry, its item's number in `catalogue`."""
    catalogue: Vocabulary
    """The items that were known before, followed by those that only the lists name."""
    tested: int
    """The number of tested users, with or without a list."""

    @classmethod
    def read(
        cls, source: Source, rules: Schema, users: Vocabulary, items: Vocabulary
    ) -> "RankedLists":
        """Read a table with user, item, and rank or score. Only the lists of `users` are kept."""
        table = read_table(source, "lists")
        user_col, item_col = (id_column(table, role, rules) for role in ("user", "item"))
        order_col = named(table, "rank") or named(table, "score")
        if not (user_col and item_col and order_col):
            raise GraftrecError(
                f"{table.name} has the columns {examples(table.names, 20)}.\n"
                "  A table of lists needs user, item, and rank or score."
            )
        owners = read_ids(table.column(user_col), users)
        listed = read_ids(table.column(item_col), items)
        for column in (owners, listed):
            if len(column.filled) < len(column.values):
                column.reject((column.values == "").to_numpy(), "is blank. Give an id.")
        catalogue = items.extended(listed.values)
        user, item = owners.numbers_in(users), listed.numbers_in(catalogue)
        for role, is_known in ("user", user != UNKNOWN), ("item", item < len(items)):
            if not is_known.any():
                raise GraftrecError(
                    f"none of the {role}s in {table.name} are in the events that it is scored on. "
                    "Write their ids the same way in both."
                )
        order = np.lexsort((_sort_keys(table, order_col), user))
        order = order[user[order] != UNKNOWN]
        lists = cls(table.name, user[order], item[order], catalogue, len(users))
        lists._refuse_repeats(users)
        if lacking := len(users) - len(np.unique(lists.users)):
            note(f"{table.name} has no list for {count(lacking, 'tested user')}, who score 0.")
        return lists

    def top(self, k: int, kept: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Each user's first `k` items among the `kept` entries, padded with NO_ITEM."""
        users, items = self.users[kept], self.items[kept]
        places = place_in_run(users)
        top = np.full((self.tested, min(k, places.max(initial=0) + 1)), NO_ITEM)
        top[users[places < k], places[places < k]] = items[places < k]
        return top

    def _refuse_repeats(self, users: Vocabulary) -> None:
        times = sp.csr_array((np.ones(len(self.users)), (self.users, self.items))).tocoo()
        if times.data[worst := times.data.argmax()] > 1:
            raise GraftrecError(
                f"{self.name} lists the item {quote(self.catalogue.ids[times.col[worst]])} more "
                f"than once for the user {quote(users.ids[times.row[worst]])}.\n"
                "  Give one list for each user, from one system."
            )


def _sort_keys(table: Table, name: str) -> np.ndarray:
    """For each row, a number that is lower for a better item: its rank, or its score negated."""
    column = table.column(name)
    if np.isnan(numbers := parse_numbers(column.values)).any():
        column.reject(np.isnan(numbers), "is not a number.")
    return numbers[column.codes] * (1 if name == named(table, "rank") else -1)
