"""The default model's use of features, new users and new items, and its reasons and diversity."""

import argparse
import re
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import rel_entr

import graftrec
from benchmarks.folders import Split, ndcg
from benchmarks.measuring import print_header, print_row

COPIES = 3000
EXPLAINED_USERS = 40


@dataclass(frozen=True)
class Checks:
    """Measurements on a split that has an item table. They share one fitted model."""

    split: Split

    def fit(self, **changes: pd.DataFrame | None) -> graftrec.Recommender:
        split = replace(self.split, **changes)
        tables = split.train, split.users, split.items
        return graftrec.fit(*tables, validate=split.validate, quiet=True)

    def accuracy(self, model: graftrec.Recommender, **request: object) -> float:
        return ndcg(model.recommend(self.split.test["user"], **request), self.split.test)

    @cached_property
    def model(self) -> graftrec.Recommender:
        return self.fit()

    @cached_property
    def plain(self) -> float:
        return self.accuracy(self.model)

    def tables(self) -> str:
        """The change in NDCG@10 from giving the feature tables."""
        return f"{self.plain / self.accuracy(self.fit(users=None, items=None)) - 1:+.1%}"

    def fold_in(self) -> str:
        """The share of their NDCG@10 that users keep if they are left out of training."""
        train, test = self.split.train, self.split.test
        # A tenth of all users, but judged ones first: a time split has few.
        judged = test["user"].drop_duplicates().sample(frac=1, random_state=0)
        away = judged[: min(train["user"].nunique() // 10, len(judged) // 3)]
        truth, is_away = test[test["user"].isin(away)], train["user"].isin(away)
        folded = self.fit(train=train[~is_away]).recommend(history=train[is_away])
        return f"{ndcg(folded, truth) / ndcg(self.model.recommend(away), truth):.1%}"

    def reasons(self) -> str:
        """How often the first item named is one of the three whose removal costs a pick most."""
        train, is_true = self.split.train, []
        liked = train[train.duplicated("user", keep=False)]
        for user in liked["user"].drop_duplicates().sample(EXPLAINED_USERS, random_state=0):
            history = liked[liked["user"] == user].assign(user="stranger")
            picks = self.model.recommend(history=history, why=True)
            lacking = pd.concat(
                history[history["item"] != item].assign(user=f"less {item}")
                for item in history["item"]
            )
            scores = self.model.recommend(history=lacking, only=picks["item"])
            scores = scores.pivot(index="user", columns="item", values="score")
            for item, why in zip(picks["item"], picks["why"], strict=True):
                main = scores[item].nsmallest(3).index.str.removeprefix("less ")
                names = [x or y for x, y in zip(self.model.titles(main), main, strict=True)]
                first = "|".join(map(re.escape, names))
                is_true.append(re.match(f'Because you liked "({first})"', why) is not None)
        return f"{np.mean(is_true):.1%}"

    def copies(self) -> str:
        """The change in NDCG@10 from unrated copies of items, given to fit / given later."""
        items = self.split.items
        copies = items.sample(COPIES, replace=len(items) < COPIES, random_state=0)
        copies = copies.assign(item=[f"copy {number}" for number in range(COPIES)])
        at_fit = self.accuracy(self.fit(items=pd.concat([items, copies])))
        later = self.accuracy(self.model, items=copies)
        return f"{at_fit / self.plain - 1:+.1%} / {later / self.plain - 1:+.1%}"

    def diversify(self) -> str:
        """The change in NDCG@10 / in the KL divergence of a list's categories from the user's."""
        split, column = self.split, self.split.items.columns[1]
        members = split.items.set_index("item")[column].str.get_dummies("|")
        members = members.div(members.sum(axis=1).clip(lower=1), axis=0)

        def mix(rows: pd.DataFrame) -> pd.DataFrame:
            return members.loc[rows["item"]].groupby(rows["user"].to_numpy()).mean()

        def divergence(picks: pd.DataFrame) -> float:
            listed = mix(picks)
            own = mix(split.train).loc[listed.index]
            return rel_entr(own, 0.99 * listed + 0.01 * own).sum(axis=1).mean()

        plain = self.model.recommend(split.test["user"])
        varied = self.model.recommend(split.test["user"], diversify_by=column)
        cost = ndcg(varied, split.test) / self.plain - 1
        return f"{cost:+.1%} / {divergence(varied) / divergence(plain) - 1:+.0%}"


CHECKS = ["tables", "fold_in", "reasons", "copies"]


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("splits", nargs="+", type=Split.read, help="each with items.csv")
    parser.add_argument("--only", nargs="+", choices=[*CHECKS, "diversify"], default=CHECKS)
    args = parser.parse_args(argv)
    print_header("split", *args.only)
    for checks in map(Checks, args.splits):
        print_row(checks.split.folder.name, *(getattr(checks, name)() for name in args.only))
