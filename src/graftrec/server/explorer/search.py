"""Finding users by id, and items by title or id."""

import threading
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from graftrec.data.dataset import Dataset
from graftrec.data.vocabulary import UNKNOWN
from graftrec.server.handlers import Json
from graftrec.server.loading import LoadedModel, Snapshot


@dataclass(frozen=True)
class SearchIndex:
    """The words by which each user or each item is found."""

    ids: pd.Index
    words: pa.Array
    """Those of the title and the id, with a space before and after each."""
    names: pa.Array
    """Those of the title alone, without what it has in brackets, such as a film's year."""
    likes: np.ndarray
    """A user's number of likes, or the share of people who liked an item."""

    @classmethod
    def from_dataset(cls, data: Dataset, kind: str) -> "SearchIndex":
        ids = data.users.ids if kind == "user" else data.items.ids
        likes = np.diff(data.liked.indptr) if kind == "user" else data.popularity_with_guests
        if kind == "user" or data.titles is None:
            return cls(ids, words := _words(ids), words, likes)
        names = data.titles.str.replace(r"\(.*?\)", "", regex=True)
        return cls(ids, _words(data.titles + " " + ids), _words(names), likes)

    def find(self, text: str) -> np.ndarray:
        """The numbers of all that hold every word of `text`, in any order, the best first.

        An exact name or id comes first, then whole words, then the starts of words. Among equals,
        more likes come first.
        """
        wanted, text = _words(pd.Index([text]))[0].as_py().split(), text.strip()
        is_id = np.asarray(self.ids == text)
        found = np.flatnonzero(is_id) if text and not wanted else np.arange(len(self.ids))
        words = self.words if wanted else self.words.take(found)
        for word in sorted(set(wanted), key=len, reverse=True):
            holds = _hold(words, word)
            found, words = found[holds], words.filter(holds)
        names = self.names.take(found)
        is_name = np.asarray(pc.count_substring(names, " ")) == len(wanted) + 1
        closeness = np.zeros(len(found))
        for word in set(wanted):
            is_name &= _hold(names, f" {word} ")
            closeness += _hold(words, f" {word}") * 1 + _hold(words, f" {word} ")
        return found[np.lexsort((-self.likes[found], -closeness, ~is_id[found], ~is_name))]


_INDEXES: WeakKeyDictionary[LoadedModel, dict[str, SearchIndex]] = WeakKeyDictionary()
"""Each is made at a model's first search, and dropped with the model."""
_INDEXING = threading.Lock()


def matches(snapshot: Snapshot, kind: str, text: str, k: int) -> Json:
    """The best `k` users or items for `text`, and how many there are in all."""
    loaded = snapshot.loaded
    with _INDEXING:
        indexes = _INDEXES.setdefault(loaded, {})
        if kind not in indexes:
            indexes[kind] = SearchIndex.from_dataset(loaded.model.data, kind)
    index = indexes[kind]
    numbers = index.find(text)
    best = zip(index.ids[numbers[:k]], index.likes[numbers[:k]].tolist(), strict=True)
    # A user who was just erased is in the file until it has been rewritten.
    found = [
        {kind: id_, "likes": likes}
        for id_, likes in best
        if kind == "item" or loaded.user_number(id_) != UNKNOWN
    ]
    return {"total": len(found) + len(numbers[k:]), "found": found}


def _words(texts: pd.Index) -> pa.Array:
    """In lower case, with no accents or punctuation, and with single spaces around each word."""
    plain = pc.utf8_lower(pc.utf8_normalize(pa.array(texts, pa.large_string()), "NFKD"))
    plain = pc.replace_substring_regex(plain, r"[\p{Mn}'\x{2019}]", "")
    space = pa.scalar(" ", pa.large_string())
    padded = pc.binary_join_element_wise(space, plain, space, space)
    return pc.replace_substring_regex(padded, r"[\p{P}\p{Z}\p{Cc}]+", " ")


def _hold(texts: pa.Array, part: str) -> np.ndarray:
    return np.array(pc.match_substring(texts, part), bool)
