"""A fitted model."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from graftrec.data.dataset import Dataset
from graftrec.data.vocabulary import is_among
from graftrec.io.ids import ids_as_text
from graftrec.io.item_lists import ItemSource
from graftrec.io.table import Source
from graftrec.io.write import write_parts
from graftrec.messages import count
from graftrec.model import updating
from graftrec.model.card import Description, ModelCard
from graftrec.model.file.format import Contents, read, write
from graftrec.model.item_tables import audience_table, score_table, similar_table
from graftrec.model.tables import Ids, RecommendOptions
from graftrec.ranking.combiner import Combiner
from graftrec.ranking.rules import Boost, MaxPer, Where
from graftrec.util.files import check_parts_output
from graftrec.util.paths import PathLike


@dataclass(repr=False, eq=False)
class Recommender:
    """Made by `graftrec.fit` or `graftrec.load`."""

    card: ModelCard
    data: Dataset
    combiner: Combiner
    retired: pd.Index = field(default_factory=lambda: pd.Index([], dtype="str"))
    """The ids of the items that are never recommended."""

    def __repr__(self) -> str:
        users, items = self.data.shape
        return f"<{self.card.name} model of {count(users, 'user')} and {count(items, 'item')}>"

    def _repr_pretty_(self, printer: Any, is_cycle: bool) -> None:
        printer.text(str(self.description))

    @property
    def description(self) -> Description:
        """What it learned from, and how it did on the validation rows."""
        (users, items), events = self.data.shape, len(self.data.events) + len(self.data.guests)
        retired = int(is_among(self.data.items.ids, self.retired).sum())
        return Description(
            **dict(self.card), events=events, users=users, items=items, retired=retired
        )

    def recommend(
        self,
        ids: Ids | None = None,
        k: int = 10,
        *,
        for_users: Source | None = None,
        history: Source | None = None,
        users: Source | None = None,
        items: Source | None = None,
        only: ItemSource | None = None,
        exclude: ItemSource | None = None,
        where: Where | None = None,
        max_per: MaxPer | None = None,
        boost: Boost | None = None,
        cart: ItemSource | None = None,
        repeats: bool | None = None,
        why: bool = False,
        diversify: bool | float = False,
        diversify_by: str | None = None,
        cluster: str | None = None,
    ) -> pd.DataFrame:
        """The `k` best items for each user, as columns user, item, rank, score and basis.

        Args:
            ids: Whom to recommend for. With neither this nor `for_users`, it is the users of
                `history` if that is given, else everyone known.
            for_users: A table with a user column, as another way to say whom.
            history: Events that the model has not seen; they add to what it knows. Rows with no
                times are happening now, oldest first. For one user it may be a list of item ids.
            users: A table that describes new users.
            items: A table that describes new items, which can then be recommended.
            only: The items to choose from: a list of ids, or a table with an item column and,
                to set them per user, a user column.
            exclude: The items to leave out, given in the same way.
            where: Rules over the item table that every listed item meets, such as "price<12" and
                "brand=acme|zeta".
            max_per: How many of a list may share a value of a column, as in {"brand": 2}.
            boost: Factors for the scores of the items that meet a rule, as in {"sale=true": 1.5}.
            cart: The items that the list should go with, given as `only` is. With no users named,
                it is the cart of a visitor.
            repeats: Whether items that a user already likes may be listed. Default: as fitted.
            why: Add a column with the reason for each pick.
            diversify: Match each user's mix of categories: True, or a weight from 0 to 1.
            diversify_by: The item table's column of categories, where the guess is wrong.
            cluster: The address of a Dask scheduler, whose workers then make the lists.
        """
        ask = RecommendOptions(
            ids,
            k,
            for_users=for_users,
            history=history,
            users=users,
            items=items,
            only=only,
            exclude=exclude,
            where=where,
            max_per=max_per,
            boost=boost,
            cart=cart,
            repeats=repeats,
            why=why,
            diversify=diversify,
            diversify_by=diversify_by,
            cluster=cluster,
        )
        return ask.table(self._contents)

    def write_lists(
        self, folder: PathLike, ids: Ids | None = None, k: int = 10, **how: Any
    ) -> None:
        """As `recommend`, into a folder of Parquet parts. The lists are never all in memory."""
        check_parts_output(folder, *how.values())
        write_parts(RecommendOptions(ids, k, **how).parts(self._contents), folder)

    def similar(
        self,
        ids: Ids | None = None,
        k: int = 10,
        *,
        kind: str = "alike",
        items: Source | None = None,
        only: ItemSource | None = None,
        exclude: ItemSource | None = None,
        where: Where | None = None,
        max_per: MaxPer | None = None,
        boost: Boost | None = None,
        why: bool = False,
    ) -> pd.DataFrame:
        """The `k` nearest items to each of `ids`, as columns similar_to, item, rank and score.

        With no ids it covers every item that is not retired. The `kind` is "alike" for substitutes,
        or "together" for complements. The other arguments are those of `recommend`.
        """
        ask = RecommendOptions(k=k, items=items, only=only, exclude=exclude, why=why)
        ask = replace(ask, where=where, max_per=max_per, boost=boost)
        return similar_table(self._contents, ids, kind, ask)

    def audience(
        self,
        ids: Ids,
        k: int = 100,
        *,
        items: Source | None = None,
        for_users: Source | None = None,
        repeats: bool | None = None,
    ) -> pd.DataFrame:
        """The `k` users likeliest to take up each of these items, as item, user, rank and score.

        The score estimates the probability of a like in the coming period.

        Args:
            ids: The items.
            items: A table that describes those of them that are new.
            for_users: A table of the users to choose from. Default: everyone known.
            repeats: Whether users who already like the item may be listed. Default: as fitted.
        """
        ask = RecommendOptions(k=k, for_users=for_users, items=items, repeats=repeats)
        return audience_table(self._contents, ids, ask)

    def score(
        self,
        pairs: Source,
        *,
        history: Source | None = None,
        users: Source | None = None,
        items: Source | None = None,
    ) -> pd.DataFrame:
        """A row for each row of a table of users and items, as user, item, score and reason.

        The score is the one that a list would show. Where there is none, the reason says why. The
        other arguments are those of `recommend`.
        """
        ask = RecommendOptions(history=history, users=users, items=items)
        return score_table(self._contents, pairs, ask)

    def update(
        self,
        events: Source | None = None,
        users: Source | None = None,
        items: Source | None = None,
        *,
        user_links: Source | None = None,
        item_links: Source | None = None,
        retire: ItemSource | None = None,
        restore: ItemSource | None = None,
        forget: ItemSource | None = None,
        append: bool = False,
    ) -> "Recommender":
        """Take in later data without training again. This model is changed, and returned.

        Args:
            events: Added to histories, popularity and trends, unless the model has them already.
            users: A table that describes new users, or known ones anew.
            items: The same for items. Only its own columns change, so ids and prices will do.
            user_links: More links between users. One of weight 0 or less is taken away.
            item_links: The same for items.
            retire: Items never to recommend again, also ones that the model does not know yet.
            restore: Retired items to bring back.
            forget: Users to erase, as ids or a table with a user column. Their rows are left out of
                all later input too. Checkpoints of unfinished fits in your cache are deleted.
            append: Add every row of `events`, even one that equals an event that the model has.
        """
        model = updating.updated(
            self._contents,
            events,
            users,
            items,
            user_links=user_links,
            item_links=item_links,
            retire=retire,
            restore=restore,
            forget=forget,
            append=append,
        )
        self.card, self.data, self.combiner, self.retired = model
        return self

    def with_items(self, items: Source) -> "Recommender":
        """A copy that can also recommend the new items of this table. Known ones are unchanged."""
        return Recommender(*updating.with_items(self._contents, items, new_only=True))

    def titles(self, items: Iterable[str | int]) -> list[str]:
        """The title of each item, or the empty string where it has none."""
        numbers = self.data.items.find(ids_as_text(items))
        titles = self.data.titles
        return ["" if titles is None or number < 0 else titles[number] for number in numbers]

    def on_offer(self) -> np.ndarray:
        """For each item of the catalogue, whether it is not retired."""
        return ~is_among(self.data.items.ids, self.retired)

    def save(self, path: PathLike) -> None:
        """Write one file. If that fails, whatever was at `path` is left as it was."""
        write(path, self._contents)

    @property
    def _contents(self) -> Contents:
        return Contents(self.card, self.data, self.combiner, self.retired)


def load(path: PathLike) -> Recommender:
    """Open a saved model. The file holds arrays and JSON only, so no code in it can run."""
    return Recommender(*read(path))
