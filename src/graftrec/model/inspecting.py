"""`inspect`: what a model holds, or what `fit` would make of a file."""

import os
from typing import Any

import pandas as pd

from graftrec.data.schema import Schema
from graftrec.data.vocabulary import Vocabulary
from graftrec.io.columns import sole_role
from graftrec.io.features import FeatureTable
from graftrec.io.joins import join
from graftrec.io.read import read_dataset
from graftrec.io.sources import read_table
from graftrec.io.summary import Summary, TableSummary
from graftrec.io.table import Source
from graftrec.messages import GraftrecError, note
from graftrec.model.card import Description
from graftrec.model.file.format import looks_like_model
from graftrec.model.recommender import Recommender, load


def inspect(
    model: Recommender | Source,
    users: Source | None = None,
    items: Source | None = None,
    *,
    user_links: Source | None = None,
    item_links: Source | None = None,
    **rules: Any,
) -> Description | Summary | TableSummary:
    """Describe a model, or else what `fit` would understand of these arguments, without training.

    A user or item table may be given alone. Print the result, or call its `model_dump()`.
    """
    given = Schema.given(rules)
    has_tables = any(each is not None for each in (users, items, user_links, item_links))
    is_path = isinstance(model, str | os.PathLike)
    if isinstance(model, Recommender) or (is_path and looks_like_model(model)):
        if has_tables or given != Schema():
            raise GraftrecError("a model is inspected as it is: tables and rules go with events.")
        return (model if isinstance(model, Recommender) else load(model)).description
    table = read_table(model, "events")
    if has_tables or (role := sole_role(table, given)) is None:
        return read_dataset(
            table, users, items, given, user_links=user_links, item_links=item_links
        )[1]
    other = "user" if role == "item" else "item"
    note(f"{table.name} has no {other} column, so it is read as a table of {role}s.")
    features = FeatureTable.from_table(table, role, given, Vocabulary(pd.Index([], dtype="str")))
    return join(None, [features], role).summaries[0]
