"""Options: declared once as typed fields, set through one flat namespace."""

import os
from collections.abc import Iterable, Mapping
from numbers import Integral
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from graftrec.messages import GraftrecError, quote, without_passwords

T = TypeVar("T")

# Far above any useful value: they turn a slip of the finger into a message, not a crash.
Width = Annotated[int, Field(ge=1, le=4096)]
Depth = Annotated[int, Field(ge=0, le=64)]
Chance = Annotated[float, Field(ge=0, lt=1)]


def _file_name(value: object) -> object:
    value = os.fspath(value) if isinstance(value, Path) else value
    if isinstance(value, str) and without_passwords(value) != value:
        raise ValueError("options are saved with the model, so put the password in PGPASSWORD")
    return value


FileName = Annotated[str, BeforeValidator(_file_name)]


class Options(BaseModel):
    """The options of one part of a model. A field's docstring is its help text."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", use_attribute_docstrings=True, allow_inf_nan=False
    )

    @classmethod
    def pick(cls, settings: Mapping[str, Any]) -> Self:
        """Take this part's keys from the settings of a whole model."""
        try:
            return cls(**{key: settings[key] for key in cls.model_fields if key in settings})
        except ValidationError as error:
            fault = error.errors()[0]
            raise GraftrecError(
                f"option {fault['loc'][0]} cannot be {quote(fault['input'])}. {fault['msg']}."
            ) from None


def at_least_one(name: str, value: object) -> int:
    if not isinstance(value, Integral) or value < 1:
        raise GraftrecError(f"{name} must be a whole number of 1 or more, not {quote(value)}.")
    return int(value)


def checked_seed(seed: object) -> int:
    if not isinstance(seed, Integral) or not 0 <= int(seed) < 2**63:
        raise GraftrecError(f"the seed must be a whole number of 0 or more, not {quote(seed)}.")
    return int(seed)


def parse_settings(pairs: Iterable[str]) -> dict[str, str]:
    """Turn `["dim=32", "loss=bpr"]` into a mapping."""
    settings = {}
    for pair in pairs:
        key, equals, value = pair.partition("=")
        if not equals:
            raise GraftrecError(f"{quote(pair)} has no value. Write it as KEY=VALUE.")
        settings[key.strip()] = value.strip()
    return settings


def lookup(registry: Mapping[str, T], name: str, what: str) -> T:
    if name not in registry:
        raise GraftrecError(f"unknown {what} {quote(name)}. Choose from: {', '.join(registry)}.")
    return registry[name]
