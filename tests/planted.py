"""Generated data with a known answer."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch

from graftrec.data.schema import Schema
from graftrec.io.read import read_dataset
from graftrec.nn.graph import Graph
from graftrec.training.sampling import Sampler


@dataclass(frozen=True)
class Clubs:
    """User u and item i belong to club u % count and i % count; users mostly stay in theirs."""

    count: int
    events: pd.DataFrame
    users: pd.DataFrame
    items: pd.DataFrame

    @classmethod
    def plant(cls, count=3, users=90, items=60, each=9, strays=0.03, seed=0):
        rng = np.random.default_rng(seed)
        user = np.arange(users).repeat(each)
        own = rng.integers(items // count, size=len(user)) * count + user % count
        item = np.where(rng.random(len(user)) < strays, rng.integers(items, size=len(user)), own)
        return cls(
            count,
            pd.DataFrame({"user": user, "item": item}).drop_duplicates(),
            pd.DataFrame({"user": range(users), "town": [f"t{u % count}" for u in range(users)]}),
            pd.DataFrame({"item": range(items), "kind": [f"k{i % count}" for i in range(items)]}),
        )

    @property
    def tables(self):
        return self.events, self.users, self.items

    @property
    def reviewed(self):
        """The events, each with a time and a review that names the item's club."""
        rng, events = np.random.default_rng(0), self.events
        words = [f"a club{item % self.count} thing, fine" for item in events["item"]]
        return events.assign(time=rng.permutation(len(events)), review=words)

    def vectors(self, role, ids, column="vector", seed=0):
        """A table of embeddings for these users or items, scattered around their club's."""
        rng = np.random.default_rng(seed)
        centres = rng.normal(size=(self.count, 16)) + 2
        scattered = centres[np.asarray(ids) % self.count] + rng.normal(0, 0.3, (len(ids), 16))
        return pd.DataFrame({role: list(ids), column: list(scattered)})

    def links(self, ids, each=4):
        """Links from each of these users or items to some others of its club."""
        ends = pd.DataFrame({"source": ids, "club": ids % self.count})
        pairs = ends.merge(ends.rename(columns={"source": "target"})).query("source != target")
        return pairs.groupby("source").sample(each, random_state=0).drop(columns="club")

    def share_in_own_club(self, picks):
        return (picks["user"] % self.count == picks["item"] % self.count).mean()

    def already_seen(self, picks):
        return len(picks.merge(self.events)) > 0


def dataset(events, users=None, items=None, **rules):
    uses = frozenset({"review", "description"})
    return read_dataset(events, users, items, Schema(**rules), uses=uses)[0]


def events_of(matrix):
    users, items = np.nonzero(matrix)
    return pd.DataFrame({"user": users, "item": items})


def small_matrix(users=9, items=7, seed=0):
    """Zeros and ones, with no empty row or column."""
    matrix = np.random.default_rng(seed).random((users, items)) < 0.35
    covering = np.arange(max(users, items))
    matrix[covering % users, covering % items] = True
    return matrix.astype(np.float64)


def small_graph(with_users=True, with_items=True):
    tags = ["a|b|c", "a", "b|d", "", "c|d", "a|d", "b|c"]
    items = pd.DataFrame({"item": range(7), "tags": tags}) if with_items else None
    users = pd.DataFrame({"user": range(9), "town": [*"xyzxyzxy", ""]}) if with_users else None
    return Graph(dataset(events_of(small_matrix()), users, items))


def rich_events():
    """The pairs of `small_matrix`, each with a rating, a time of its own and a review."""
    events, rng = events_of(small_matrix()), np.random.default_rng(1)
    words = ["fine", "loud", "cheap", "strong", "thin"]
    reviews = [" ".join(rng.choice(words, rng.integers(1, 9))) for _ in range(len(events))]
    ratings = rng.integers(3, 6, len(events))
    return events.assign(rating=ratings, time=rng.permutation(len(events)), review=reviews)


def whole_batch(graph, shared_negatives=None):
    sampler = Sampler(graph.data.liked, None, np.random.default_rng(0), torch.device("cpu"))
    [batch] = sampler.epoch(shared_negatives)
    return batch


def listed(batch, pairs):
    """The (user, item) of each pair, as two index tensors."""
    return batch.users.repeat_interleave(pairs.per_row.long()), pairs.by_row.columns.long()


def baskets(*groups):
    """Events of `count` users for each (items, count), where an item is a letter."""
    lists = [items for items, count in groups for _ in range(count)]
    rows = [(f"u{user}", item) for user, items in enumerate(lists) for item in items]
    return pd.DataFrame(rows, columns=["user", "item"])


def visit(items, **columns):
    return pd.DataFrame({"user": "new", "item": list(items), **columns})


def groceries(users=150, aisles=12, brands=4, orders=900, seed=0):
    """Events and items of a shop. Item i is brand i // aisles of the product i % aisles.

    An order holds the two products 2p and 2p + 1, each in the brand that its user prefers, and a
    stray item. So an item's substitutes share its product, and are seldom in its baskets.
    """
    rng, items = np.random.default_rng(seed), np.arange(aisles * brands)
    # Users with low numbers order far more often.
    user, pair = (
        (users * rng.random(orders) ** 2).astype(int),
        rng.integers(aisles // 2, size=orders),
    )
    first = user % brands * aisles + 2 * pair
    lines = np.column_stack([first, first + 1, rng.choice(items, orders)])
    order = np.arange(orders).repeat(3)
    events = {
        "user": user[order],
        "item": lines.ravel(),
        "order_id": order,
        "time": 1e9 + 3600 * order,
    }
    table = {
        "item": items,
        "product": [f"p{x % aisles}" for x in items],
        "price": items % 7 + 0.5,
    }
    return pd.DataFrame(events), pd.DataFrame(table)
