"""Refusing, before any training, data that lacks what a part learns from."""

from graftrec.data.dataset import Dataset
from graftrec.messages import GraftrecError


def need_features(data: Dataset, who: str) -> None:
    """Refuse data with neither user nor item features. `who` names the model."""
    if not (data.user_features or data.item_features or data.item_embeddings):
        raise GraftrecError(
            f"{who} learns from user or item features, and there are none.\n"
            "  Give a table of them with --users or --items, or choose --model lightgcn."
        )


def need_item_features(data: Dataset, who: str) -> None:
    """Refuse data with no item features. `who` names the model."""
    if not (data.item_features or data.item_embeddings):
        raise GraftrecError(
            f"{who} learns from item features, and there are none.\n"
            "  Give a table of them with --items, or choose --model lightgcn."
        )


def need_times(data: Dataset, who: str) -> None:
    """Refuse events that have no different times. `who` names the model."""
    if not data.events.has_times:
        raise GraftrecError(
            f"{who} learns from the order of events, and they have no different times.\n"
            "  Name their column with --time-col, or choose --model lightgcn."
        )
