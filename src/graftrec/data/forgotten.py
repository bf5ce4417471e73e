"""The record of erased users, which recognises their ids without holding them."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np


@dataclass(frozen=True)
class Forgotten:
    """Salted 64-bit hashes of the erased ids."""

    salt: str
    """It is set by a model's first fit, and kept through updates and `fit --like`."""
    hashes: np.ndarray

    @classmethod
    def none(cls, *seeds: np.ndarray) -> "Forgotten":
        """With a salt made from a model's own arrays, so that equal fits give equal files."""
        digest = hashlib.sha256()
        for seed in seeds:
            digest.update(seed.ravel().data)
        return cls(digest.hexdigest()[:32], np.empty(0, np.uint64))

    def __bool__(self) -> bool:
        return len(self.hashes) > 0

    def __or__(self, later: "Forgotten") -> "Forgotten":
        """The ids of both. Another salt is that of a model which started afresh."""
        if later.salt != self.salt:
            return later
        return replace(self, hashes=np.union1d(self.hashes, later.hashes))

    def with_ids(self, ids: list[str]) -> "Forgotten":
        return self.with_keys(erasure_keys(ids))

    def with_keys(self, keys: Iterable[int]) -> "Forgotten":
        return self | replace(self, hashes=self._salted(keys))

    def has(self, ids: Iterable[str]) -> np.ndarray:
        return self.has_keys(map(id_key, ids))

    def has_keys(self, keys: Iterable[int]) -> np.ndarray:
        return np.isin(self._salted(keys), self.hashes)

    def has_in_any_case(self, texts: Iterable[str]) -> np.ndarray:
        """As `has`, for a table's values, since tokens are kept in lower case."""
        return self.has(map(_as_mention, texts))

    def _salted(self, keys: Iterable[int]) -> np.ndarray:
        salt = bytes.fromhex(self.salt)
        texts = (key.to_bytes(8, "little", signed=True) for key in keys)
        digests = (hashlib.blake2b(x, digest_size=8, salt=salt).digest() for x in texts)
        return np.frombuffer(b"".join(digests), "<u8")


def id_key(text: str) -> int:
    """A signed 64-bit hash with no salt. By it, a store erases a user for any model."""
    digest = hashlib.blake2b(text.encode(), digest_size=8).digest()
    return int.from_bytes(digest, "little", signed=True)


def erasure_keys(ids: list[str]) -> list[int]:
    """The keys of these ids, and of their spellings as a table's values."""
    return list(map(id_key, [*ids, *map(_as_mention, ids)]))


def _as_mention(text: str) -> str:
    return f" {text.casefold()}"  # No real id starts with a space.
