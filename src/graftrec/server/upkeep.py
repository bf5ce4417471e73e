"""A worker's background work on the store: erasures, trends, and keeping the store small."""

import copy
import threading
import time
from contextlib import suppress
from dataclasses import replace
from itertools import compress
from pathlib import Path

from filelock import FileLock, Timeout

from graftrec.messages import GraftrecError, log, note, silenced
from graftrec.model.erasing import delete_copies
from graftrec.model.file.format import read, write
from graftrec.model.updating import with_store
from graftrec.server.loading import POLL_SECONDS, LoadedModel, ModelLoader
from graftrec.server.warming import fill_caches
from graftrec.store.databases import Database
from graftrec.store.event_store import EventStore, State, StoreError
from graftrec.util.files import check_output, lock
from graftrec.util.memory import need_memory

UPDATE_AT, MAX_PENDING = 200_000, 1_000_000
"""Events that the model lacks: then the server updates it, and if it cannot, it takes no more."""
KEEP_SECONDS = 7 * 86_400
"""An event stays this long, so that a retry is recognised and an earlier model can be put back."""
TREND_SHARE, TREND_SECONDS = 0.05, 1
"""Recounting trends takes at most this share of a worker's time, and is at least this far apart."""
RETRY_SECONDS = 30
_BYTES_AN_EVENT = 200


class Upkeep:
    """It runs in a thread. Requests only read its attributes."""

    def __init__(self, database: Database, loader: ModelLoader, scratch: Path) -> None:
        self.database = database
        self.state: State | None = None
        self.pending = 0
        """About how many rows of the store the model lacks."""
        self.store_problem: str | None = None
        self.update_problem: str | None = None
        """Why the model's file lacks erasures, or too many events."""
        self._gap: str | None = None
        self._store, self._loader = EventStore(database), loader
        self._turn = FileLock(scratch / "upkeep.lock", timeout=0)
        self._recounting = FileLock(scratch / "trends.lock", timeout=0)
        self._loaded: LoadedModel | None = None
        self._forgotten = b""
        self._erased = self._counted = 0
        """The last erasure that was checked against the model, and the last row in its trends."""
        self._recount_at = self._retry_at = self._prune_at = 0.0

    @property
    def problems(self) -> list[str]:
        return [each for each in (self.store_problem, self.update_problem, self._gap) if each]

    @property
    def is_full(self) -> bool:
        return self.pending >= MAX_PENDING and self.update_problem is not None

    def has_erased(self, user: str, number: int) -> bool:
        """Whether the files are clear of the user, whose erasure has this number in the store."""
        is_purged = self.state is not None and self.state.purged >= number
        return is_purged and self._loader.snapshot.loaded.model.data.is_forgotten([user])[0]

    def obstacle(self, number: int) -> str | None:
        """What keeps the model's file from losing that user, once the store has."""
        is_purged = self.state is not None and self.state.purged >= number
        return self.update_problem if is_purged else None

    def run(self, stopping: threading.Event) -> None:
        with self._store:
            while not stopping.is_set():
                known = self.problems
                self.step()
                for problem in set(self.problems) - set(known):
                    note(problem)
                stopping.wait(POLL_SECONDS)

    def step(self) -> None:
        loaded = self._loader.snapshot.loaded
        try:
            self._look(loaded)
            self.store_problem = None
            if self._store.database.is_writable:
                with suppress(Timeout), self._turn:  # One worker does it for all.
                    self._change(loaded)
            with suppress(Timeout), self._recounting:  # In turn, so that the others stay quick.
                self._recount(loaded)
        except StoreError as error:
            self.store_problem = str(error)
        except Exception:  # Lists go on, whatever went wrong.
            log.exception("could not keep up the store")
            self._retry_at = self._recount_at = time.monotonic() + RETRY_SECONDS

    def _look(self, loaded: LoadedModel) -> None:
        """Find out what the model lacks."""
        store, forgotten = self._store, loaded.model.data.forgotten
        self.state = state = store.state()
        position = store.position(loaded.positions)
        self.pending = max(0, state.last - max(position, state.pruned))
        if loaded is not self._loaded or state.erased != self._erased:
            keys = list(store.erased_owners())
            loaded.erased = frozenset(compress(keys, ~forgotten.has_keys(keys)))
            self._erased, self._retry_at, self.update_problem = state.erased, 0, None
        if loaded is not self._loaded:
            self._gap = store.gap(loaded.positions)
            self._loaded, self._counted, self._recount_at = loaded, position, 0

    def _change(self, loaded: LoadedModel) -> None:
        store, forgotten, now = self._store, loaded.model.data.forgotten, time.monotonic()
        if (hashes := forgotten.hashes.tobytes()) != self._forgotten:
            store.erase_forgotten(forgotten, loaded.positions)  # An update elsewhere may have.
            self._forgotten = hashes
        if (loaded.erased or self.pending >= UPDATE_AT) and now >= self._retry_at:
            self._update_model(loaded)
        store.purge()
        if now >= self._prune_at and not store.prune(loaded.positions, time.time() - KEEP_SECONDS):
            self._prune_at = now + RETRY_SECONDS

    def _update_model(self, loaded: LoadedModel) -> None:
        """As `graftrec update`. A file that someone has replaced is taken up first."""
        file = self._loader.model_file

        def check() -> None:
            if file.state() != loaded.file_state:
                raise _ReplacedError

        try:
            if loaded.erased:
                delete_copies()
            check()
            check_output(file.path)
            with lock(file.path), silenced():
                check()
                way_out = "Run graftrec update on a larger machine."
                need_memory(3 * file.path.stat().st_size, "updating the model", way_out)
                write(file.path, with_store(read(file.path), self._store), check)
        except _ReplacedError:
            self.update_problem = file.problem and "the model's file lacks erasures or events."
        except StoreError:
            raise
        except (GraftrecError, OSError) as error:
            self.update_problem = f"the model's file lacks erasures or events: {error}"
            self._retry_at = time.monotonic() + RETRY_SECONDS

    def _recount(self, loaded: LoadedModel) -> None:
        """Bring popularity, trends and the items' statistics up to date with the store."""
        assert self.state is not None
        started, last, data = time.monotonic(), self.state.last, loaded.model.data
        if last <= self._counted or started < self._recount_at:
            return
        size = (len(data.events) + len(data.guests) + 4 * self.pending) * _BYTES_AN_EVENT
        try:
            need_memory(size, "recounting trends", "They follow again after graftrec update.")
        except GraftrecError as error:
            note(str(error))
            self._recount_at = float("inf")
            return
        rows = self._store.rows_after(loaded.positions, last)
        data = loaded.posted.added_to_data(rows, new_items=False)
        fresh = copy.copy(loaded)
        fresh.combiner = loaded.model.combiner.with_events(data)
        fill_caches(replace(self._loader.snapshot, loaded=fresh))
        loaded.combiner, self._counted = fresh.combiner, last
        self._recount_at = started + max(TREND_SECONDS, (time.monotonic() - started) / TREND_SHARE)


class _ReplacedError(Exception):
    """The model's file is no longer the one that is being served."""
