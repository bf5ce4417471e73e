"""Reasons: a sentence for each recommended item, naming what its score depends on most."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from graftrec.data.dataset import Dataset
from graftrec.messages import printable
from graftrec.ranking.combiner import Combiner, ModelScores
from graftrec.scoring import Query
from graftrec.scoring.filters import positions_in
from graftrec.scoring.topk import NO_ITEM, top_of_rows
from graftrec.util.sparse import entry_rows, scaled

MAX_ATTRIBUTES = 20
"""A user's strongest attributes are each left out in turn."""
RUNNER_UP = 0.3
"""A second cause is named if it matters at least this much, as a share of the first."""
WORTH_SAYING = 1.15
"""The factor by which a kind of signal must lift a score to be mentioned."""
_BY_KIND = {
    "embedding": "close to what you like",
    "item link": "linked to something you like",
    "user link": "liked by people in your network",
}


@dataclass(frozen=True)
class Explainer:
    """Writes the reasons for a model's lists."""

    data: Dataset
    combiner: Combiner

    def reasons(self, scores: ModelScores, listed: np.ndarray) -> np.ndarray:
        """A sentence for each of `listed`, (users, k)."""
        # An empty place borrows the first item, or any item; its text is never shown.
        items, query = np.where(listed == NO_ITEM, listed[:, :1].clip(0), listed), scores.query
        history, demand = query.history, self.data.popularity_with_guests[items]
        lifted = {kind: x > WORTH_SAYING for kind, x in scores.lifts(items).items()}
        nothing = np.zeros(items.shape, bool)
        strength = np.append(history.data, 0)[positions_in(history, items)]
        is_unseen, is_pending = strength == 0, nothing
        if self.data.rules.goal is not None and query.events is not None:
            is_pending = positions_in(self.data.goals(query.events, len(query)), items) < 0

        by_content = lifted.get("content", nothing)
        if any(scorer.reads_item_features for scorer in self.combiner.scorers):
            by_content = by_content | (self.data.popularity[items] == 0)
        past = _main_causes(scores.contributions(items), query.known.indptr, query.known.indices)
        is_in_cart = (
            positions_in(query.in_cart, past.reshape(len(past), -1)).reshape(past.shape) >= 0
        )
        clauses = [
            np.select(
                [is_unseen, is_pending, strength > 1],
                ["", "you showed interest in it", "you keep coming back to it"],
                "you have had it before",
            ),
            _naming("goes with {}", np.where(is_in_cart, past, NO_ITEM), self._titles),
            _naming(
                "because you liked {}",
                np.where(is_unseen[..., None] & ~is_in_cart, past, NO_ITEM),
                self._titles,
            ),
            _naming(
                "popular among users with {}", self._attributes(scores, items), self._user_labels
            ),
            _naming(
                "shares {} with your selection"
                if query.has_cart.all()
                else "shares {} with what you like",
                self._shared_tokens(query, items, by_content & is_unseen)[..., None],
                self._item_labels,
            ),
            *(np.where(lifted.get(x, nothing) & is_unseen, y, "") for x, y in _BY_KIND.items()),
            np.where(
                (demand == 0) & is_unseen,
                "new in the catalogue",
                np.where(lifted.get("trend", nothing), "trending", ""),
            ),
        ]
        is_popular = demand >= self._median_popularity
        defaults = np.where(is_popular, "popular with everyone", "next best of what is left")
        return _sentences(clauses, defaults)

    def _attributes(self, scores: ModelScores, items: np.ndarray) -> np.ndarray:
        """(users, k, 2): for users with no history, the attributes that each score depends on."""
        query, features = scores.query, self.data.user_features
        by_attributes = self.combiner.basis(query) == "attributes"
        if query.attributes is None or features is None or not by_attributes.any():
            return np.full((*items.shape, 2), NO_ITEM)
        traits = scaled(query.attributes, by_attributes, features.is_value)
        rows = entry_rows(traits)
        order = np.lexsort((-traits.data, rows))
        is_strong = np.arange(traits.nnz) - traits.indptr[rows] < MAX_ATTRIBUTES
        entries = order[is_strong & (traits.data[order] > 0)]
        owners, tokens = rows[entries], traits.indices[entries]
        lacking = query.attributes[owners]
        # Set to zero and not removed, so that the user still counts as described.
        lacking.data[lacking.indices == np.repeat(tokens, np.diff(lacking.indptr))] = 0
        rows = np.arange(len(owners)).repeat(items.shape[1])
        copies = replace(query[owners], attributes=lacking)
        without = self.combiner.score_pairs(copies, rows, items[owners].ravel()).reshape(
            -1, items.shape[1]
        )
        offsets = np.searchsorted(owners, np.arange(len(query) + 1))
        return _main_causes(scores.gather(items)[owners] - without, offsets, tokens)

    def _shared_tokens(self, query: Query, items: np.ndarray, wanted: np.ndarray) -> np.ndarray:
        """For the `wanted` items, the token that most ties each to its user's history."""
        tokens = np.full(items.shape, NO_ITEM)
        if (features := self.data.item_features) is not None and wanted.any():
            liked = query.in_cart if query.has_cart.all() else query.history
            profiles = scaled(liked @ features.matrix, columns=features.distinctive)
            ties = features.matrix[items[wanted]] * profiles[np.nonzero(wanted)[0]]
            best = top_of_rows(ties.data, ties.indptr, 1, ties.indices)
            tokens[wanted] = np.where(best.scores > 0, best.items, NO_ITEM)[:, 0]
        return tokens

    def _titles(self, items: np.ndarray) -> list[str]:
        ids = self.data.items.ids[items].tolist()
        titles = ids if self.data.titles is None else self.data.titles[items].tolist()
        return [f'"{title or id_}"' for title, id_ in zip(titles, ids, strict=True)]

    def _user_labels(self, tokens: np.ndarray) -> list[str]:
        assert self.data.user_features is not None
        return list(map(self.data.user_features.label, tokens))

    def _item_labels(self, tokens: np.ndarray) -> list[str]:
        assert self.data.item_features is not None
        return list(map(self.data.item_features.label, tokens))

    @cached_property
    def _median_popularity(self) -> float:
        demand = self.data.popularity_with_guests
        return float(np.median(demand[demand > 0]))


@dataclass(frozen=True)
class SimilarityExplainer(Explainer):
    """Writes the reasons for lists of items that are alike."""

    def reasons(self, scores: ModelScores, listed: np.ndarray) -> np.ndarray:
        items, history = listed.clip(0), scores.query.history
        tokens = self._shared_tokens(scores.query, items, listed != NO_ITEM)[..., None]
        fans, own = self.data.fans, history.indices.repeat(items.shape[1])
        have_fans = (fans[own] * fans[items.ravel()]).sum(axis=1).reshape(items.shape) > 1
        clauses = [
            _naming("shares {}", tokens, self._item_labels),
            np.where(have_fans, "liked by the same people", ""),
        ]
        return _sentences(clauses, np.full(items.shape, "the most alike of what is left"))


def _sentences(clauses: list[np.ndarray], defaults: np.ndarray) -> np.ndarray:
    """For each place its clauses that are not empty, or else its default, as one sentence."""
    rows = zip(*(each.ravel().tolist() for each in (defaults, *clauses)), strict=True)
    texts = ("; ".join(filter(None, own)) or default for default, *own in rows)
    return np.array([x[0].upper() + x[1:] for x in texts], object).reshape(defaults.shape)


def _naming(
    clause: str, causes: np.ndarray, names: Callable[[np.ndarray], list[str]]
) -> np.ndarray:
    """For `causes`, (users, k, 1 or 2), the clause that names them, or an empty one."""
    clauses = np.full(causes.shape[:2], "", object)
    if (has_any := (causes != NO_ITEM).any(axis=2)).any():
        distinct = np.unique(causes[causes != NO_ITEM])
        named = dict(zip(distinct.tolist(), map(printable, names(distinct)), strict=True))
        clauses[has_any] = [
            clause.format(
                " and ".join(dict.fromkeys(named[each] for each in own if each != NO_ITEM))
            )
            for own in causes[has_any].tolist()
        ]
    return clauses


def _main_causes(effects: np.ndarray, offsets: np.ndarray, causes: np.ndarray) -> np.ndarray:
    """(users, k, 2): the causes with the largest `effects`, (causes, k), on each score.

    User u's causes are those from `offsets[u]` up to `offsets[u + 1]`.
    """
    (size, k), users = effects.shape, len(offsets) - 1
    if not size:
        return np.full((users, k, 2), NO_ITEM)
    starts = np.append((offsets[:-1] + size * np.arange(k)[:, None]).ravel(), size * k)
    best = top_of_rows(effects.T.ravel(), starts, 2, np.tile(causes, k))
    matters = (best.scores > 0) & (best.scores >= RUNNER_UP * best.scores[:, :1])
    return np.where(matters, best.items, NO_ITEM).reshape(k, users, 2).swapaxes(0, 1)
