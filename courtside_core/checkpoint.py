"""Checkpointing of a long job, so that a rerun after termination resumes with the same results."""

import io
import logging
import pickle
import sqlite3
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from .errors import OutputError
from .fingerprints import compute_fingerprint

logger = logging.getLogger(__name__)

Item = TypeVar("Item")
CheckpointSteps = Iterable[tuple[Sequence[Item], Any]]
"""Each step's new items, and the state from which the producer can continue after them, or None."""

_SNAPSHOT_INTERVAL_S = 1.0
# With an exclusive lock, write-ahead logging needs no shared memory and so works on network file systems.
_SCHEMA = """
PRAGMA locking_mode = EXCLUSIVE;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;
CREATE TABLE IF NOT EXISTS stages (key TEXT PRIMARY KEY, state BLOB);
CREATE TABLE IF NOT EXISTS items (key TEXT, value BLOB);
CREATE INDEX IF NOT EXISTS items_by_key ON items (key);
"""
_ALLOWED_GLOBALS = {
    ("numpy", "dtype"),
    ("numpy", "ndarray"),
    ("numpy._core.multiarray", "_reconstruct"),
    ("numpy._core.multiarray", "scalar"),
    ("numpy._core.numeric", "_frombuffer"),
}


class Checkpoint:
    """The saved results of a job's stages, in a SQLite file that is created at the first save.

    A stage is identified by a key that holds everything its results depend on (see `compute_fingerprint`),
    so results for other inputs, or from another `code_version`, are never reused.
    With `path=None` nothing is saved.
    """

    def __init__(self, path: Path | None, code_version: str = "") -> None:
        self._path, self._code_version = path, code_version
        self._connection: sqlite3.Connection | None = None
        self._is_enabled = path is not None
        self._has_resumed = False
        self._last_snapshot_s = time.monotonic()

    def resume(
        self,
        key: Sequence[object],
        produce: Callable[[Any], CheckpointSteps[Item]],
        classes: Collection[type] = (),
    ) -> Iterator[Item]:
        """Yield a stage's saved items, then those of `produce(state)`, saving them at each new state.

        Args:
            key: The stage's name and inputs.
            produce: Yields the stage's steps, given the last saved state (None on the first run).
            classes: The classes in the items and states, apart from built-in types and NumPy arrays.
        """
        if not self._is_enabled:
            yield from (item for items, _ in produce(None) for item in items)
            return
        stage_id, state = self._compute_stage_id(key), None
        if rows := self._load_stage(stage_id):
            yield from self._load_items(stage_id, classes)
            if rows[0][0] is None:
                return
            state = self._deserialize(rows[0][0], classes)
        unsaved_items: list[Item] = []
        for items, next_state in produce(state):
            unsaved_items += items if self._is_enabled else ()
            if next_state is not None:
                self._save(stage_id, unsaved_items, next_state)
                unsaved_items = []
            yield from items
        self._save(stage_id, unsaved_items, None)

    def memoize(
        self, key: Sequence[object], compute: Callable[[], Item], classes: Collection[type] = ()
    ) -> Item:
        """Return the saved result of `compute`, or call it and save the result."""
        (result,) = self.resume(key, lambda _: [([compute()], None)], classes)
        return result

    def exists(self) -> bool:
        return self._path is not None and self._path.exists()

    def is_complete(self, key: Sequence[object]) -> bool:
        return self._load_stage(self._compute_stage_id(key)) == [(None,)]

    def mark_complete(self, key: Sequence[object]) -> None:
        """Record the stage `key` as complete, without items."""
        self._save(self._compute_stage_id(key), [], None)

    def is_snapshot_due(self) -> bool:
        """Return True once per `_SNAPSHOT_INTERVAL_S`, for states that are too large to save every step."""
        if not self._is_enabled or time.monotonic() - self._last_snapshot_s < _SNAPSHOT_INTERVAL_S:
            return False
        self._last_snapshot_s = time.monotonic()
        return True

    def close(self) -> None:
        self._is_enabled = False
        if self._connection is not None:
            self._connection.close()
            self._connection = None

    def delete(self) -> None:
        self.close()
        for suffix in ("-wal", "-journal", "") if self._path else ():
            with suppress(OSError):
                Path(f"{self._path}{suffix}").unlink()

    def _compute_stage_id(self, key: Sequence[object]) -> str:
        return compute_fingerprint(self._code_version, *key)

    def _load_stage(self, stage_id: str) -> list[Any]:
        return self._query("SELECT state FROM stages WHERE key = ?", stage_id)

    def _connect(self) -> sqlite3.Connection:
        if self._connection is None:
            assert self._path is not None
            self._connection = sqlite3.connect(self._path, timeout=0, check_same_thread=False)
            self._connection.executescript(_SCHEMA)
        return self._connection

    def _query(self, statement: str, parameter: object) -> list[Any]:
        if self._connection is None and not self.exists():
            return []
        try:
            return self._connect().execute(statement, (parameter,)).fetchall()
        except sqlite3.Error as error:
            raise self._build_read_error(error) from error

    def _load_items(self, stage_id: str, classes: Collection[type]) -> Iterator[Any]:
        if not self._has_resumed:
            logger.info("Resuming from %s.", self._path)
            self._has_resumed = True
        for (row_id,) in self._query("SELECT rowid FROM items WHERE key = ? ORDER BY rowid", stage_id):
            ((value,),) = self._query("SELECT value FROM items WHERE rowid = ?", row_id)
            yield from self._deserialize(value, classes)

    def _save(self, stage_id: str, items: list[Any], state: object) -> None:
        """Append `items` and replace the state in one transaction. `state=None` marks a complete stage."""
        if not self._is_enabled:
            return
        try:
            with self._connect() as connection:
                if items:
                    connection.execute("INSERT INTO items VALUES (?, ?)", (stage_id, pickle.dumps(items)))
                serialized_state = None if state is None else pickle.dumps(state)
                connection.execute("REPLACE INTO stages VALUES (?, ?)", (stage_id, serialized_state))
        except sqlite3.Error as error:
            # The job itself may still succeed, and the previously saved progress remains valid.
            logger.warning("Cannot save further progress to %s (%s).", self._path, error)
            self._is_enabled = False

    def _deserialize(self, value: bytes, classes: Collection[type]) -> Any:
        try:
            return _RestrictedUnpickler(value, classes).load()
        except (pickle.UnpicklingError, EOFError, ValueError) as error:
            raise self._build_read_error(error) from error

    def _build_read_error(self, error: Exception) -> OutputError:
        return OutputError(
            f"The saved progress in {self._path} cannot be read ({error}). Delete that file to start again."
        )


NO_CHECKPOINT = Checkpoint(None)


class _RestrictedUnpickler(pickle.Unpickler):
    """Loads only arrays and `classes`, so that a checkpoint from another user cannot execute code."""

    def __init__(self, value: bytes, classes: Collection[type]) -> None:
        super().__init__(io.BytesIO(value))
        self._allowed = _ALLOWED_GLOBALS | {(cls.__module__, cls.__qualname__) for cls in classes}

    def find_class(self, module: str, name: str) -> Any:
        if (module, name) not in self._allowed:
            raise pickle.UnpicklingError(f"it refers to {module}.{name}")
        return super().find_class(module, name)
