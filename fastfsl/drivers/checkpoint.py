"""The scores that a long run has paid for, kept in a file so that it can be resumed.

A run is a pure function of its data and settings, so it resumes by starting again and finding its
scores here: there is no other state to save, and it ends exactly as an unbroken run does.
"""

import base64
import math
import time
import zlib
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fastfsl.evaluation.ranks import Ranks
from fastfsl.files import JsonKind, PathLike, as_json, check_same_job

SAVE_SECONDS = 1.0
_FILE = JsonKind("checkpoint")


class Checkpoint:
    """Arrays by name, for one `job`. Rank 0 alone touches the file, and tells the others what it
    holds. With no path, nothing is kept."""

    def __init__(self, path: PathLike | None, ranks: Ranks, job: dict[str, Any]) -> None:
        self._job = as_json(job)
        self._path = _FILE.check(path) if path is not None and ranks.rank == 0 else None
        self._packed: dict[str, str] = {}
        self._unsaved: dict[str, NDArray[np.float64]] = {}
        self._saved_at = -math.inf
        ranks.agree(**self._job)
        self._found = ranks.exchange(self._read(self._path) if self._path else {})[0]

    def __enter__(self) -> "Checkpoint":
        return self

    def __exit__(self, *error: object) -> None:
        self._save()

    def get(self, name: str) -> NDArray[np.float64]:
        """What an earlier run kept under `name`, which may be nothing."""
        return self._found.get(name, np.empty(0))

    def put(self, name: str, values: NDArray[np.float64]) -> None:
        if self._path:
            self._unsaved[name] = values
            if time.monotonic() - self._saved_at >= SAVE_SECONDS:
                self._save()

    def _save(self) -> None:
        if self._path and self._unsaved:
            for name, values in self._unsaved.items():
                packed = zlib.compress(values.astype("<f8").tobytes(), 1)
                self._packed[name] = base64.b64encode(packed).decode()
            _FILE.save(self._path, {"job": self._job, "scores": self._packed})
            self._unsaved, self._saved_at = {}, time.monotonic()

    def _read(self, path: Path) -> dict[str, NDArray[np.float64]]:
        if not path.exists() or path.stat().st_size == 0:
            return {}
        stored = _FILE.read(path)
        try:
            job, self._packed = dict(stored["job"]), dict(stored["scores"])
            found = {
                name: np.frombuffer(zlib.decompress(base64.b64decode(packed)), "<f8")
                for name, packed in self._packed.items()
            }
        except (KeyError, TypeError, ValueError, zlib.error) as error:
            raise ValueError(f"{path} is damaged ({error}). Remove it to start again.") from None
        check_same_job(path, job, self._job)
        return found
