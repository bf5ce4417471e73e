"""Fitting a model, and listing the models that there are."""

import inspect
from numbers import Integral
from typing import Any

from graftrec import presets
from graftrec.data.dataset import Dataset
from graftrec.data.reading import read_dataset
from graftrec.data.rules import Rules
from graftrec.data.summary import Summary
from graftrec.data.tables import Source
from graftrec.evaluation.validation import MIN_USERS, make_validation
from graftrec.messages import GraftrecError, count, note, quote
from graftrec.method import Method, Run, Settings
from graftrec.model.card import ModelCard, ValidationResult
from graftrec.model.recommender import Recommender
from graftrec.progress import Reporter
from graftrec.scoring import PopularityScorer
from graftrec.training.devices import find_device


def fit(
    events: Source,
    users: Source | None = None,
    items: Source | None = None,
    *,
    model: str | None = None,
    options: Settings | None = None,
    seed: int = 0,
    validate: str | None = None,
    device: str = "cpu",
    quiet: bool = False,
    **rules: Any,
) -> Recommender:
    """Choose options and epochs on held-out rows, then learn from all rows.

    Args:
        events: Who did what: a path or data frame with a user and an item column, and perhaps
            a rating and a time.
        users: A table of user features.
        items: A table of item features.
        model: A name from `models()`, with or without options, as in "lightgcn:layers=2". The
            default is "graphtransfer" when a feature table is given, else "lightgcn".
        options: The model's options, such as `{"dim": 32}`. They win over those in `model`.
        seed: The same seed, input and thread count give the same model.
        validate: "time", "random" or "none". The default is "time" where events have times.
        device: "cpu" or "cuda".
        quiet: Show no summary and no progress. Notes still go to the "graftrec" logger.
        **rules: How to read the data where a guess would be wrong: `user_col`, `item_col`,
            `rating_col`, `time_col`, `title_col`, `min_rating`, `date_order`, `feature_kinds`.
    """
    default = "lightgcn" if users is None and items is None else "graphtransfer"
    name, inline = presets.parse_model(model or default)
    settings = {**inline, **(options or {})}
    method = presets.build(name, settings)
    if not isinstance(seed, Integral) or not 0 <= seed < 2**63:
        raise GraftrecError(f"the seed must be a whole number of 0 or more, not {quote(seed)}.")
    find_device(device)
    run = Run(int(seed), device, Reporter(quiet))

    data, summary = read_dataset(events, users, items, _rules(rules))
    run.reporter.say(str(summary))
    method.check(data)
    _note_unused_tables(name, method, summary)

    chosen, result = _validate(method, data, validate, run)
    method = presets.build(name, {**settings, **chosen})
    run.reporter.say(f"fitting {name} on all events")
    scorer = method.fit(data, run)
    if result is not None:
        run.reporter.say(str(result))
    card = ModelCard(
        name=name, options=method.settings, seed=run.seed, summary=summary, validation=result
    )
    return Recommender(card, data, [scorer], [1.0])


def models() -> list[dict[str, Any]]:
    """Each model's name, a line about it, the feature tables that it uses, and its options."""
    listing = []
    for name, preset in presets.presets().items():
        method = preset.build({})
        options = {
            key: {
                "default": getattr(part, key),
                "help": " ".join((field.description or "").split()),
            }
            for part in method.parts
            for key, field in type(part).model_fields.items()
        }
        summary = (inspect.getdoc(preset.described_by) or "").partition("\n")[0]
        uses = sorted(f"{role}s" for role in method.uses)
        listing.append({"name": name, "summary": summary, "uses": uses, "options": options})
    return listing


def _rules(given: dict[str, Any]) -> Rules:
    if unknown := [key for key in given if key not in Rules.model_fields]:
        raise GraftrecError(
            f"fit has no argument {quote(unknown[0])}. A model's options go in "
            f"options={{...}}; rules for the data are: {', '.join(Rules.model_fields)}."
        )
    return Rules.pick(given)


def _note_unused_tables(name: str, method: Method, summary: Summary) -> None:
    for table in summary.tables:
        if table.role not in method.uses:
            note(
                f"{name} cannot use {table.role} features, so those in {table.name} are not used. "
                "--model graphtransfer uses them."
            )


def _validate(
    method: Method, data: Dataset, kind: str | None, run: Run
) -> tuple[Settings, ValidationResult | None]:
    validation = make_validation(data, kind, run.seed)
    if validation is None:
        if kind != "none":
            note(
                f"not validated: fewer than {MIN_USERS} users have events to spare; using defaults."
            )
        return {}, None
    users = len(validation.users)
    run.reporter.say(f"validating on {validation.description} ({count(users, 'user')})")
    trial = method.tune(validation, run)
    if trial.settings:
        run.reporter.say("  chose " + ", ".join(f"{k}={v}" for k, v in trial.settings.items()))
    popularity = validation.of_scorer(PopularityScorer(validation.train.popularity))
    return trial.settings, ValidationResult(
        rows=validation.description, users=users, ndcg=trial.score, popularity_ndcg=popularity
    )
