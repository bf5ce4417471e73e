"""The named models."""

import inspect
from typing import Any

from graftrec.algorithm import Algorithm, Settings
from graftrec.auto.algorithm import Auto
from graftrec.messages import GraftrecError, quote
from graftrec.options import lookup, parse_settings
from graftrec.training.models import Preset, single_scorer_models


def presets() -> dict[str, Preset]:
    return {"auto": Preset(Auto, Auto), **single_scorer_models()}


def preset(name: str) -> Preset:
    return lookup(presets(), name, "model")


def parse_model(text: str) -> tuple[str, dict[str, str]]:
    """Split `graphtransfer:backbone=gin,dim=32` into the name and its settings."""
    name, _, inline = text.partition(":")
    return name.strip().lower(), parse_settings(inline.split(",") if inline else [])


def build(name: str, settings: Settings) -> Algorithm:
    method = preset(name).build(settings)
    valid = method.settings
    if unknown := [key for key in settings if key not in valid]:
        choices = f"Its options are: {', '.join(valid)}." if valid else "It takes none."
        owners = [x for x, each in presets().items() if unknown[0] in each.build({}).settings]
        hint = f"\n  It is an option of --model {owners[0]}." if owners else ""
        raise GraftrecError(f"{name} has no option {quote(unknown[0])}. {choices}{hint}")
    return method


def models() -> list[dict[str, Any]]:
    """Each model's name, a line about it, the feature tables that it uses, and its options."""
    listing = []
    for name, each in presets().items():
        method = each.build({})
        options = {
            key: {
                "default": getattr(part, key),
                "help": " ".join((field.description or "").split()),
            }
            for part in method.parts
            for key, field in type(part).model_fields.items()
        }
        summary = (inspect.getdoc(each.described_by) or "").partition("\n")[0]
        uses = sorted(f"{role}s" for role in method.uses)
        listing.append({"name": name, "summary": summary, "uses": uses, "options": options})
    return listing
