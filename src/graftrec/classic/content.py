"""Methods that learn from the feature tables, and so serve cold-start users and items."""

import numpy as np

from graftrec.algorithm import FitContext
from graftrec.classic.closed_form import ClosedForm
from graftrec.classic.ridge import embed_cold_items, feature_map
from graftrec.classic.svd import main_directions
from graftrec.data.dataset import Dataset
from graftrec.scoring import AppealScorer, AttributeScorer, ContentScorer
from graftrec.scoring.scores import EXACT_ITEMS, times
from graftrec.scoring.vectors import affine

CONTENT_RIDGE = 5.0
"""In units of a mean row's squared length."""
RICHNESS = 0.25
"""`ContentScorer.richness`. Both were chosen on validation rows of the cold-start splits."""
MAX_ATTRIBUTES = 500
MAX_DESCRIBED_USERS = 50_000
"""They bound the dense users x attributes table that `Attributes` solves, at 200 MB."""


class Content(ClosedForm):
    """Ridge regression from item features to each user's likes, solved for any history.

    Its (Y'Y + l2 I)^-1 is, up to a factor, I less a shrinkage along Y's main directions.
    """

    uses = frozenset({"item"})

    def fit(self, data: Dataset, run: FitContext) -> ContentScorer:
        assert data.item_features is not None
        is_value, rng = data.item_features.is_value, np.random.default_rng(run.seed)
        features = ContentScorer.prepared(data.item_features.matrix, is_value, RICHNESS)
        known = features[data.active_items]
        strengths, basis = main_directions(known, 512, rng, passes=1)
        l2 = CONTENT_RIDGE * max(1, float(known.power(2).sum()) / known.shape[0])
        common = basis * np.sqrt(strengths**2 / (strengths**2 + l2))
        popularity = data.popularity_with_guests if len(data.items) > EXACT_ITEMS else None
        return ContentScorer(
            features, common, is_value, RICHNESS, popularity, data.item_features.distinctive
        )


class Appeal(ClosedForm):
    """Ridge regression from an item's features to the log of its number of likes."""

    uses = frozenset({"item"})

    def fit(self, data: Dataset, run: FitContext) -> AppealScorer:
        assert data.item_features is not None
        items, likes = data.active_items, np.log1p(data.liked.sum(axis=0))[:, None]
        weights = feature_map(data.item_features, items, likes[items])
        # Also for items whose likes are known, so that the scale is that of a prediction.
        return AppealScorer(affine(data.item_features.matrix, weights), weights)


class Attributes(ClosedForm):
    """Ridge regression from user features to likes, along the main directions of taste.

    Each direction gets the penalty that leave-one-out favours, so that noise is shrunk away.
    """

    uses = frozenset({"user", "item"})

    def fit(self, data: Dataset, run: FitContext) -> AttributeScorer:
        from sklearn.linear_model import RidgeCV  # It takes a second to import.

        assert data.user_features is not None
        rng = np.random.default_rng(run.seed)
        users, items = rng.permutation(data.active_users)[:MAX_DESCRIBED_USERS], data.active_items
        liked, features = data.liked[users][:, items], data.user_features.matrix[users]
        _, basis = main_directions(liked, 64, rng, passes=2)
        tastes = times(liked, basis).astype(np.float64)
        common = np.argsort(-features.count_nonzero(axis=0), kind="stable")[:MAX_ATTRIBUTES]
        ridge = RidgeCV(np.logspace(-1, 5, 13), alpha_per_target=True)
        ridge.fit(features[:, common].toarray().astype(np.float64), tastes - tastes.mean(axis=0))
        from_users = np.zeros((features.shape[1] + 1, basis.shape[1]), np.float32)
        from_users[common], from_users[-1] = np.atleast_2d(ridge.coef_).T, ridge.intercept_
        vectors, from_items = embed_cold_items(data.item_features, len(data.items), items, basis)
        return AttributeScorer(vectors, from_items, from_users, data.popularity, abstains=True)
