"""The model as the page introduces it: its size, its columns, and its validation."""

from contextlib import suppress

import numpy as np

from graftrec.data.categories import Categories
from graftrec.data.dataset import Dataset
from graftrec.data.vocabulary import UNKNOWN
from graftrec.messages import GraftrecError
from graftrec.model.card import ValidationResult
from graftrec.server.explorer.history import category_column
from graftrec.server.handlers import Json
from graftrec.server.loading import Snapshot

SCORERS = {
    "popularity": "How many people liked the item",
    "trend": "How many people liked it lately",
    "trend-short": "How many people liked it in the very latest events",
    "trend-long": "How many people liked it over a longer stretch of recent events",
    "goal-trend": "How many events of the goal's type it had lately",
    "user-links": "What linked users liked",
    "item-links": "Links from the liked items",
    "ease": "Learned weights from each liked item to every other (EASE)",
    "walk": "A random walk from the liked items, through other users, to items",
    "spectral": "Broad patterns of who likes what",
    "network": "A graph neural network over users, items and their features",
    "sequence": "What others liked just before or after the same items",
    "transitions": "What others liked straight after the same item",
    "sasrec": "A transformer that predicts the next item of a history (SASRec)",
    "content": "Features that the item shares with the liked ones",
    "embedding": "How near its embedding is to those of the liked items",
    "embedding-2": "How near its second embedding is to those of the liked items",
    "embedding-3": "How near its further embeddings are to those of the liked items",
    "appeal": "How popular items with such features tend to be",
    "attributes": "What users with the same attributes liked",
    "basket-ease": "Learned weights between the items of one basket (EASE)",
    "basket-pairs": "How often items share a basket",
    "basket-popularity": "How many baskets hold the item",
}
"""What each scorer of `auto` ranks items by."""
_VIEWS = {
    "-recent": ", weighted towards recent likes",
    "-last-few": ", from the last few likes",
    "-last": ", from the last like",
    "-cart": ", from the cart",
}
"""What a suffix on a scorer's name adds to that."""


def describe_model(snapshot: Snapshot) -> Json:
    """What every view of the page starts from."""
    loaded = snapshot.loaded
    about, data = loaded.description, loaded.model.data
    category = category_column(data)
    columns = sorted(data.item_attributes.columns, key=lambda each: each.kind == "text")
    return {
        **about.model_dump(include={"name", "events", "users", "items"}),
        **loaded.stamp,
        "headline": about.headline,
        "examples": _examples(snapshot),
        "columns": [{"name": x.name, "kind": x.kind} for x in columns],
        "category": category and category.name,
        "can_diversify": _can_diversify(data),
        "evidence": about.validation and describe_validation(about.validation),
        "like_earlier": about.like_earlier,
    }


def _examples(snapshot: Snapshot) -> Json:
    """The most popular item on offer, and a user with more likes than three quarters of them."""
    loaded = snapshot.loaded
    data = loaded.model.data
    likes, user = np.diff(data.liked.indptr), None
    if len(data.active_users):
        usual = np.quantile(likes[data.active_users], 0.75, method="higher")
        ids = map(data.users.ids.__getitem__, np.flatnonzero(likes >= usual))
        user = next((each for each in ids if loaded.user_number(each) != UNKNOWN), None)
    return {
        "user": user,
        "item": data.items.ids[np.argmax(data.popularity_with_guests * snapshot.available)],
    }


def _can_diversify(data: Dataset) -> bool:
    with suppress(GraftrecError):
        return bool(Categories.from_dataset(data, None, "diversify"))
    return False


def describe_validation(validation: ValidationResult) -> Json:
    """The figures, and the sentences that `fit` and `inspect` make of them."""
    alone = sorted(validation.single_ndcg.items(), key=lambda each: -each[1])
    others = {"next item of a visit": validation.next_item, "rest of a cart": validation.cart}
    return validation.model_dump(include={"rows", "users", "ndcg", "popularity_ndcg"}) | {
        "verdict": validation.verdict,
        "is_clear_win": validation.beats_popularity,
        "has_interval": validation.over_popularity is not None,
        "scorers": [{"name": x, "ndcg": ndcg, "meaning": meaning_of(x)} for x, ndcg in alone],
        "findings": [
            *(f"{name}: {each.comparison}" for name, each in others.items() if each),
            *map(str, [*validation.worth, *validation.shares]),
        ],
    }


def meaning_of(signal: str) -> str | None:
    """What a signal such as "ease-last" ranks items by, unless it is from a plug-in."""
    for suffix, view in {"": "", **_VIEWS}.items():
        if (name := signal.removesuffix(suffix)) in SCORERS:
            return f"{SCORERS[name]}{view}."
    return None
