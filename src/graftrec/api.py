"""`fit`: from the user's tables to a recommender."""

import os
import time
from contextlib import nullcontext
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

import numpy as np

from graftrec import presets
from graftrec.algorithm import Algorithm, Settings
from graftrec.cache.checkpoints import EVERY, Checkpoints
from graftrec.cache.disk import fingerprint, with_file_dates
from graftrec.data.dataset import Dataset
from graftrec.data.schema import Schema
from graftrec.data.texts import Texts
from graftrec.evaluation.holdout import Holdout
from graftrec.io.read import read_dataset
from graftrec.io.summary import Summary
from graftrec.io.table import Source
from graftrec.messages import GraftrecError, note, quote
from graftrec.model.card import ModelCard
from graftrec.model.recommender import Recommender
from graftrec.model.saved import Origin, Refitted, taking_in
from graftrec.store.databases import find_database, store_beside
from graftrec.store.event_store import erased_in
from graftrec.training.devices import checked_run
from graftrec.training.distributed import joined
from graftrec.util.paths import PathLike

MANY_REPEATS = 0.1


def fit(
    events: Source,
    users: Source | None = None,
    items: Source | None = None,
    *,
    user_links: Source | None = None,
    item_links: Source | None = None,
    encoder: str | None = None,
    goal: str | None = None,
    model: str | None = None,
    options: Settings | None = None,
    seed: int | None = None,
    validate: str | None = None,
    horizon: str | None = None,
    repeats: bool | None = None,
    budget: float | None = None,
    like: Recommender | PathLike | None = None,
    store: PathLike | None = None,
    device: str = "cpu",
    distributed: bool = False,
    checkpoints: PathLike | None = None,
    checkpoint_every: float = EVERY,
    quiet: bool = False,
    **rules: Any,
) -> Recommender:
    """Choose options and a blend on held-out rows, then learn from all rows.

    Args:
        events: Who did what: a table with a user and an item column, and perhaps a rating, a
            time and a quantity. It may be a file, folder, pattern or database address, a data
            frame, a sparse matrix, or a list of parts.
        users: A table of user features, or a list of such tables.
        items: The same for items.
        user_links: Friends or trust: a table of two user ids a row, and perhaps a weight.
        item_links: The same for items, such as citations or accessories.
        encoder: The name or folder of a sentence-transformers model, which turns titles,
            descriptions and reviews into item embeddings. It needs the `text` extra.
        goal: The type of event to predict, such as "purchase". Other events are evidence for it.
        model: A name from `models()`, with or without options, as in "lightgcn:layers=2". The
            default is "auto".
        options: The model's options, such as `{"dim": 32}`. They win over those in `model`.
        seed: The same seed, input and thread count give the same model. The default is 0.
        validate: "time", "last" (each user's last event), "random" or "none". The default is
            "last" for a log of sessions, "time" where events have times, and else "random".
        horizon: The span of time to validate on, such as "7d". The default is the latest 10%.
        repeats: Validate for lists that may hold what a user already likes, and give such lists.
        budget: Seconds to finish in, by leaving work out.
        like: An earlier model, whose options, blend, data rules and updates are kept without
            validating. Saved to the path given here, the result also keeps updates made meanwhile.
        store: A server's store of events, as for `update`. Its erased users are left out, and with
            `like` its events are trained on. The default is the file beside the path `like`.
        device: "cpu" or "cuda".
        distributed: Share the training with the other processes of torch.distributed, which must
            make the same call. Each returns the whole model.
        checkpoints: The folder for them. The default is the user's cache. After an interruption,
            the same call goes on from the last one.
        checkpoint_every: Seconds between checkpoints; infinity for none.
        quiet: Show no summary and no progress. Notes still go to the "graftrec" logger.
        **rules: How to read the data, where a guess is wrong. Columns: `user_col`, `item_col`,
            `visitor_col`, `session_col`, `rating_col`, `time_col`, `quantity_col`, `event_col`,
            `outcome_cols`, `weight_col`, `text_col` and `title_col`. Values: `event_meanings`,
            `weights`, `min_rating`, `unrated`, `item_separator`, `items_are_users`, `date_order`
            and `feature_kinds`. `check=False` accepts data that looks misread.
    """
    started = time.monotonic()
    earlier, origin = (like, None) if isinstance(like, Recommender | None) else Origin.open(like)
    name, inline = presets.parse_model(model or (earlier.card.name if earlier else "auto"))
    settings = {**inline, **(options or {})}
    if earlier is not None:
        _check_like(earlier.card, name, settings, validate, horizon)
        settings = {**earlier.card.options, **settings}
        seed = earlier.card.seed if seed is None else seed
        repeats = earlier.card.repeats if repeats is None else repeats
    algorithm = presets.build(name, settings)
    holdout = Holdout(validate, None if horizon is None else str(horizon), bool(repeats))
    run = checked_run(0 if seed is None else seed, device, quiet, budget, started)

    with joined(run, algorithm) if distributed else nullcontext(run) as run:
        database = find_database(
            store or (store_beside(like) if isinstance(like, str | os.PathLike) else None)
        )
        # Processes would find different events there. A server adds them to this model anyway.
        if earlier is not None and not distributed:
            earlier = taking_in(earlier, database, store)
        earlier_data = None if earlier is None else earlier.data
        data, summary = read_dataset(
            events,
            users,
            items,
            Schema.given(rules | {"encoder": encoder, "goal": goal}),
            earlier_data,
            algorithm.uses,
            user_links=user_links,
            item_links=item_links,
            erased_keys=erased_in(database),
        )
        fitted_at = datetime.now(UTC)
        if earlier is not None and data.rules.goal != earlier.data.rules.goal:
            raise GraftrecError(
                "--like keeps what was chosen for the earlier model, so it cannot go with another "
                "--goal.\n  Leave out --like to choose anew."
            )
        run.reporter.say(str(summary))
        learned_from = data if len(data.events) else data.with_sessions_as_users()
        algorithm.check(learned_from)
        algorithm.check_memory(learned_from, name)
        _note_unused(name, algorithm, summary, holdout, data.rules.goal is not None)
        if encoder is not None and "item" not in algorithm.uses:
            note(f"{name} cannot use item features, so --encoder is not used.")

        job: list[Any] = [fingerprint(data), name, with_file_dates(algorithm.settings)]
        job += [sorted(settings), str(holdout), run.seed, run.device, budget is None, like is None]
        # Processes that kept checkpoints by their own clocks would resume at different epochs.
        keeping = Checkpoints.opened(job, checkpoints, checkpoint_every)
        with nullcontext(Checkpoints()) if distributed else keeping as kept:
            run = replace(run, checkpoints=kept)
            if earlier is None:
                learned = algorithm.tune_and_fit(data, holdout, run)
            else:
                learned = algorithm.refit(data, earlier.combiner, run)
                learned = replace(learned, validation=earlier.card.validation)
    card = ModelCard(
        name=name,
        options=learned.options,
        seed=run.seed,
        summary=summary,
        validation=learned.validation,
        repeats=holdout.repeats,
        left_out=learned.left_out,
        conversion_rates=_conversion_rates(data),
        like_earlier=earlier is not None,
        fitted_at=fitted_at,
    )
    run.reporter.say(card.evidence())
    fitted = Recommender(card, replace(data, texts=Texts()), learned.combiner)
    fitted = fitted if earlier is None else replace(fitted, retired=earlier.retired)
    return fitted if origin is None else Refitted.from_fit(fitted, origin)


def _conversion_rates(data: Dataset) -> dict[str, float]:
    if (goal := data.rules.goal) is None:
        return {}
    liked = np.unique(data.events.kind[data.events.is_positive])
    rates = {data.rules.event_types[x]: float(data.conversion_rates[x]) for x in liked[liked >= 0]}
    return {name: rate for name, rate in rates.items() if name != goal}


def _note_unused(
    name: str, algorithm: Algorithm, summary: Summary, holdout: Holdout, has_goal: bool
) -> None:
    if not (holdout.repeats or has_goal) and summary.repeats > MANY_REPEATS * summary.events:
        note(
            f"{summary.repeats / summary.events:.0%} of events repeat an earlier one, yet lists "
            "will leave out what a user has seen. To include it, fit with --repeats."
        )
    for table in summary.tables:
        if table.role not in algorithm.uses and not table.from_events:
            note(
                f"{name} cannot use {table.role} features, so those in {table.name} are not used. "
                "The default model, auto, uses them."
            )
    for links in summary.links:
        if f"{links.role} link" not in algorithm.uses:
            note(f"{name} cannot use {links.role} links, so those in {links.name} are not used.")


def _check_like(
    card: ModelCard, name: str, settings: Settings, validate: str | None, horizon: str | None
) -> None:
    if name != card.name:
        raise GraftrecError(
            f"--like names a {card.name} model, so --model cannot be {quote(name)}."
        )
    if validate not in (None, "none") or horizon is not None or "scorers" in settings:
        raise GraftrecError(
            "--like keeps what was chosen for the earlier model, so it cannot go with --validate, "
            "--horizon or --set scorers.\n  Leave out --like to choose anew."
        )
