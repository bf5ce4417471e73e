"""Made-up requests that a model answers before any real one, so that no real one waits."""

from graftrec.server.handlers import Json, answers
from graftrec.server.loading import Snapshot
from graftrec.server.schemas import RecommendRequest, SimilarRequest


def fill_caches(snapshot: Snapshot) -> None:
    """Compute what a model derives from its arrays when it first needs it."""
    answers(snapshot, _requests(snapshot), {})
    answers(snapshot, [SimilarRequest.model_construct(item=x) for x in _some_items(snapshot)], {})


def warm_up(snapshot: Snapshot) -> None:
    """As `fill_caches`, and have Numba load or compile its kernels for each kind of request."""
    fill_caches(snapshot)
    data, items = snapshot.loaded.model.data, _some_items(snapshot)
    for each in _requests(snapshot):
        answers(snapshot, [each], {})
    caps = {each.name: 1 for each in data.item_attributes.columns[:1]}
    for options in {"only": items}, {"max_per": caps, "k": 2}:
        answers(snapshot, _requests(snapshot, options), {})


def _requests(snapshot: Snapshot, options: Json | None = None) -> list[RecommendRequest]:
    """For a known user, a history, a cart, and a visitor with neither."""
    data, items = snapshot.loaded.model.data, _some_items(snapshot)
    user = data.users.ids[data.events.user[0]] if len(data.events) else None
    whom: list[Json] = [{"user": user}, {"history": items}, {"cart": items}, {"exclude": items}]
    return [RecommendRequest.model_construct(**each, **(options or {})) for each in whom]


def _some_items(snapshot: Snapshot) -> list[str]:
    data = snapshot.loaded.model.data
    return data.items.ids[(data.events or data.guests).item[:3]].tolist()
