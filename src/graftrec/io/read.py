"""From the user's tables to a dataset and its summary."""

from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from graftrec.data.anchors import with_anchor_tokens
from graftrec.data.dataset import Dataset
from graftrec.data.erasure import without_mentions, without_users
from graftrec.data.forgotten import Forgotten
from graftrec.data.names import is_made_up, plain
from graftrec.data.schema import Schema
from graftrec.data.texts import Texts
from graftrec.data.updates import SentTable
from graftrec.data.vocabulary import UNKNOWN, Vocabulary
from graftrec.io.alignment import aligned
from graftrec.io.append import with_updates_of
from graftrec.io.checks import check_plausible
from graftrec.io.columns import EVENT_ROLES, named
from graftrec.io.event_features import commonest_values, feature_columns
from graftrec.io.events import EventLog, read_training_events
from graftrec.io.features import FeatureTable
from graftrec.io.ids import note_erased
from graftrec.io.joins import JoinedTables, join
from graftrec.io.links import LinkTable, read_links
from graftrec.io.summary import LinkSummary, Summary, TableSummary, left_out_of
from graftrec.io.table import Source
from graftrec.io.text_embeddings import with_text_embeddings
from graftrec.messages import GraftrecError, count, examples, note, quote


def read_dataset(
    events: Source,
    users: Source | None,
    items: Source | None,
    rules: Schema,
    earlier: Dataset | None = None,
    uses: frozenset[str] = frozenset(),
    *,
    user_links: Source | None = None,
    item_links: Source | None = None,
    erased_keys: Collection[int] = (),
) -> tuple[Dataset, Summary]:
    """Read the tables of a fit, and check that the result is plausible.

    `earlier` is the data of a model that is being refitted. Its rules hold where `rules` says
    nothing, and what it has from updates is kept. Raw text is kept only where `uses` has "review"
    or "description", and an encoder runs only where it has "item". The users whose `id_key` is
    among `erased_keys` are left out, like those whom `earlier` has forgotten.
    """
    if rules.encoder is not None and (folder := Path(rules.encoder).expanduser()).is_dir():
        rules = rules.with_(encoder=str(folder.resolve()))  # An update may run elsewhere.
    log = read_training_events(events, rules, earlier, "review" in uses)
    if rules.min_rating is not None and np.isnan(log.rating).all():
        raise GraftrecError(f"--min-rating needs ratings, and {log.name} has none.")
    if rules.event_meanings and log.rules.column("event") is None:
        raise GraftrecError("--event needs event types. Name their column with --event-col.")
    if (users is not None or user_links is not None) and log.users.filled.empty:
        raise GraftrecError(
            f"{log.name} has sessions and no users, so a user table describes nobody.\n"
            "  Leave it out, or name the events' column of its ids with --user-col."
        )
    tables = _feature_tables(log, users, items)
    _check_named_columns(rules, log, tables)
    links = _link_tables(log, tables, {"user": user_links, "item": item_links})
    linked = {x: [links[x].links.ids.to_series()] if x in links else [] for x in tables}
    item = join(log.items, tables["item"], "item", linked["item"])
    people = [item.ids.ids.to_series()] if log.rules.items_are_users else []
    user = join(log.users, tables["user"], "user", linked["user"] + people)

    titles = descriptions = None
    if item.table is not None and item.title_col is not None:
        titles = item.table.titles(item.ids, item.title_col)
    if "description" in uses and item.table is not None and item.features is not None:
        descriptions = item.table.prose(item.ids, item.features)
    forgotten = earlier.forgotten if earlier else Forgotten.none(log.users.codes, log.items.codes)
    settled = log.rules.with_(title_col=item.title_col)
    data = Dataset(
        users=user.ids,
        items=item.ids,
        events=log.numbered(user.ids, item.ids),
        rules=settled.with_embeddings(user.embeddings | item.embeddings),
        item_attributes=item.attributes(),
        forgotten=forgotten.with_keys(erased_keys),
        user_features=user.features,
        item_features=item.features,
        user_embeddings=user.embeddings,
        item_embeddings=item.embeddings,
        user_links=links["user"].links.matrix(user.ids) if "user" in links else None,
        item_links=links["item"].links.matrix(item.ids) if "item" in links else None,
        titles=titles,
        texts=Texts(log.reviews(user.ids, item.ids), descriptions),
        guests=log.guests(item.ids),
    )
    if data.forgotten:
        erased = np.flatnonzero(data.is_forgotten(data.users.ids))
        data = without_mentions(without_users(data, erased, fixed_items=0))
        note_erased(len(erased))
    summary = _summarise(
        log, data, [*user.summaries, *item.summaries], [x.summary for x in links.values()]
    )
    check_plausible(data if summary.users else data.with_sessions_as_users(), summary, rules)
    if data.user_embeddings:
        data = replace(
            data, user_features=with_anchor_tokens(data.user_features, data.user_embeddings)
        )
    if data.rules.encoder is not None and "item" in uses:
        data = with_text_embeddings(data, item.table, earlier)
    if earlier is not None:
        data = _with_earlier_updates(data, earlier, {"user": user, "item": item})
    del log, tables, links, linked, user, item
    pa.default_memory_pool().release_unused()  # Or the text's memory would stay taken all fit long.
    return data, summary


def _with_earlier_updates(
    data: Dataset, earlier: Dataset, joined: dict[str, JoinedTables]
) -> Dataset:
    """With what the earlier model has from updates, unless this fit's own tables have it now."""

    def lacking(sent: SentTable, table: FeatureTable | None) -> list[SentTable]:
        """The ids that `table` lacks, and for the other ids the columns that it lacks."""
        if table is None:
            return [sent]
        is_listed = Vocabulary(pd.Index(table.key.values)).find(sent.ids) != UNKNOWN
        listed = [name for name in sent.names if table.find(name) or table.find_embedding(name)]
        rest = sent.without(listed).keep(is_listed)
        return [sent.keep(~is_listed), *([rest] if rest.names else [])]

    tables = {
        role: [part for each in own for part in lacking(each, joined[role].table)]
        for role, own in earlier.updates.tables.items()
    }
    grown = with_updates_of(data, earlier, tables)
    added = {
        "event": len(grown.events) + len(grown.guests) - len(data.events) - len(data.guests),
        "user": len(grown.users) - len(data.users),
        "item": len(grown.items) - len(data.items),
    }
    if kept := [count(number, noun) for noun, number in added.items() if number]:
        note(f"kept from updates, since these tables lack them: {', '.join(kept)}.")
    return grown


def _feature_tables(
    log: EventLog, users: Source | None, items: Source | None
) -> dict[str, list[FeatureTable]]:
    """The given tables of each side, then what the events themselves say of it."""
    tables: dict[str, list[FeatureTable]] = {"user": [], "item": []}
    for role, sources, ids in (("user", users, log.users), ("item", items, log.items)):
        known = Vocabulary(pd.Index(ids.filled))
        tables[role] = aligned(
            FeatureTable.read_each(sources, role, log.rules, known), ids, log.table
        )
    given = [
        x
        for each in (*tables["user"], *tables["item"])
        for x in (*each.columns, *each.embedding_columns)
    ]
    for role, names in feature_columns(log, {plain(x) for x in given if not is_made_up(x)}).items():
        tables[role] += [commonest_values(log, role, names)] if names else []
    return tables


def _link_tables(
    log: EventLog, tables: dict[str, list[FeatureTable]], sources: dict[str, Source | None]
) -> dict[str, LinkTable]:
    links = {}
    for role, ids in ("user", log.users), ("item", log.items):
        if sources[role] is not None:
            known = Vocabulary.from_ids(ids.filled, *(each.key.values for each in tables[role]))
            links[role] = read_links(sources[role], role, log.rules, known, ids)
    return links


def _check_named_columns(
    given: Schema, log: EventLog, tables: dict[str, list[FeatureTable]]
) -> None:
    everything = [*tables["user"], *tables["item"]]
    for name, kind in given.feature_kinds.items():
        is_dropped = kind == "ignore" and named(log.table, name) in log.unused_columns
        if not (is_dropped or any(x.find(name) or x.find_embedding(name) for x in everything)):
            columns = [x for each in everything for x in each.columns] + log.unused_columns
            raise GraftrecError(
                f"--feature names {quote(name)}, which no user or item table has, nor the events "
                f"unused.\n  The candidates are {examples(columns, 20) or 'none'}."
            )
    if (
        given.title_col
        and tables["item"]
        and not any(x.find(given.title_col) for x in tables["item"])
    ):
        columns = [name for each in tables["item"] for name in each.columns]
        raise GraftrecError(
            f"no item table has a column {quote(given.title_col)}. Their columns are "
            f"{examples(columns, 20)}.\n  Name the right one with --title-col."
        )


def _summarise(
    log: EventLog, data: Dataset, tables: list[TableSummary], links: list[LinkSummary]
) -> Summary:
    roles = {role: data.rules.column(role) for role in (*EVENT_ROLES, "text")}
    counts = {"events": len(data.events), "guests": len(data.guests)}
    if log.users.filled.empty:
        data = data.with_sessions_as_users()
        counts = {"events": counts["guests"], "sessions": data.session_count + len(data.guests)}
    best = np.argsort(-data.popularity_with_guests, kind="stable")[: min(3, len(data.active_items))]
    titles = data.items.ids if data.titles is None else data.titles
    timed = not np.isnan(log.time).all()
    features = {x.name.partition(" of ")[0] for y in tables if y.from_events for x in y.columns}
    features |= {x.name for each in tables if each.from_events for x in each.columns}
    return Summary(
        name=log.name,
        **counts,
        users=int(np.sum(~data.is_forgotten(log.users.filled))),
        items=len(log.items.values),
        columns={role: name for role, name in roles.items() if name},
        readings=log.readings,
        impressions=int((~log.is_event).sum()),
        goal=data.rules.goal,
        unrated=data.rules.unrated,
        items_are_users=bool(data.rules.items_are_users),
        unused_columns=[name for name in log.unused_columns if name not in features],
        repeats=len(data.events) - data.seen.nnz,
        min_rating=data.rules.min_rating,
        disliked=data.seen.nnz - data.liked.nnz,
        returns=int((log.quantity < 0).sum()),
        time_span=(np.nanmin(log.time), np.nanmax(log.time)) if timed else None,
        tables=[each for each in tables if each.columns or not each.from_events],
        links=links,
        most_popular=[titles[item] or data.items.ids[item] for item in best],
        **left_out_of(log.table),
    )
