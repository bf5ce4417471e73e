"""From the user's tables to a dataset and its summary."""

import numpy as np

from graftrec.data.columns import EVENT_ROLES, named
from graftrec.data.dataset import Dataset
from graftrec.data.event_log import EventLog, read_training_events
from graftrec.data.feature_table import FeatureTable
from graftrec.data.features import Features
from graftrec.data.ids import Vocabulary
from graftrec.data.rules import Rules
from graftrec.data.summary import ColumnSummary, Summary, TableSummary
from graftrec.data.tables import Column, Source
from graftrec.data.texts import Texts
from graftrec.messages import GraftrecError, quote


def read_dataset(
    events: Source,
    users: Source | None,
    items: Source | None,
    rules: Rules,
    earlier: Rules | None = None,
    uses: frozenset[str] = frozenset(),
) -> tuple[Dataset, Summary]:
    """`earlier` are the rules of another model, which hold where `rules` says nothing.

    Raw text is kept only where `uses` has "review" or "description".
    """
    log = read_training_events(events, rules, earlier, "review" in uses)
    if rules.min_rating is not None and np.isnan(log.rating).all():
        raise GraftrecError(f"--min-rating needs ratings, and {log.name} has none.")
    rules = log.rules
    user_table, item_table = (
        None
        if source is None
        else FeatureTable.read(source, role, rules, Vocabulary.of(ids.values))
        for source, role, ids in ((users, "user", log.users), (items, "item", log.items))
    )
    _check_named_features(rules, [table for table in (user_table, item_table) if table])

    user_ids, user_features, about_users = _join(log.users, user_table, "user")
    item_ids, item_features, about_items = _join(log.items, item_table, "item")
    titles = None
    if item_table is not None and (title_col := item_table.title_column()) is not None:
        titles = item_table.titles(item_ids, title_col)
        rules = rules.model_copy(update={"title_col": title_col})

    numbered = log.numbered(user_ids, item_ids)
    descriptions = None
    if "description" in uses and item_table is not None and item_features is not None:
        descriptions = item_table.prose(item_ids, item_features)
    texts = Texts(log.reviews(user_ids, item_ids), descriptions)
    data = Dataset(user_ids, item_ids, numbered, rules, user_features, item_features, titles, texts)
    if data.liked.nnz == 0:
        raise _nothing_liked(log)
    return data, _summarise(log, data, [about for about in (about_users, about_items) if about])


def _nothing_liked(log: EventLog) -> GraftrecError:
    if log.rules.min_rating is not None and not (log.rating >= log.rules.min_rating).any():
        return GraftrecError(
            f"every rating in {log.name} is below {log.rules.min_rating:g}, so nothing is liked.\n"
            "  Lower --min-rating, or ignore ratings with --rating-col none."
        )
    return GraftrecError(
        f"nothing in {log.name} is liked: each item was returned, rated low or given no weight.\n"
        "  Check --weight, or ignore quantities with --quantity-col none."
    )


def _check_named_features(rules: Rules, tables: list[FeatureTable]) -> None:
    for name in rules.feature_kinds:
        if not any(named(each.table, name) for each in tables):
            raise GraftrecError(f"--feature names {quote(name)}, which no user or item table has.")


def _join(
    in_events: Column, table: FeatureTable | None, role: str
) -> tuple[Vocabulary, Features | None, TableSummary | None]:
    if table is None:
        return Vocabulary.of(in_events.values, integer=in_events.typed_as_number), None, None
    matched = table.matches(in_events)
    ids = Vocabulary.of(in_events.values, table.key.values, integer=in_events.typed_as_number)
    features = table.fit_features(ids)
    columns = [
        ColumnSummary(name=encoder.name, kind=encoder.kind, tokens=len(encoder.tokens) - 1)
        for encoder in (features.encoders if features else ())
    ]
    about = TableSummary(
        name=table.name,
        role=role,
        key=table.key.name,
        ids=len(table.key.values),
        matched=matched,
        columns=columns,
    )
    return ids, features, about


def _summarise(log: EventLog, data: Dataset, tables: list[TableSummary]) -> Summary:
    roles = {role: getattr(data.rules, f"{role}_col") for role in (*EVENT_ROLES, "text")}
    best = np.argsort(-data.popularity, kind="stable")[: min(3, len(data.active_items))]
    titles = data.items.ids if data.titles is None else data.titles
    timed = not np.isnan(log.time).all()
    return Summary(
        name=log.name,
        events=len(data.events),
        users=len(log.users.values),
        items=len(log.items.values),
        columns={role: name for role, name in roles.items() if name not in (None, "none")},
        unused_columns=log.unused_columns,
        left_out=log.left_out,
        repeats=len(data.events) - data.seen.nnz,
        min_rating=data.rules.min_rating,
        disliked=data.seen.nnz - data.liked.nnz,
        returns=int((log.quantity < 0).sum()),
        time_span=(np.nanmin(log.time), np.nanmax(log.time)) if timed else None,
        tables=tables,
        most_popular=[titles[item] or data.items.ids[item] for item in best],
    )
