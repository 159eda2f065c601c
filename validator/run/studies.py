"""Keeps what a run learned of a reference, for the next submissions to the same problem."""

import hashlib
import threading
from collections import OrderedDict
from time import monotonic

import msgspec

from validator.run import messages as m

_KEPT = 256
_FRESH_S = 600
"""A GPU's clocks follow its temperature, so an older time is not held against a new one."""


class Studies:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._known: OrderedDict[bytes, tuple[float, m.Study]] = OrderedDict()

    def recall(self, job: m.RefereeJob, device: str) -> m.Study | None:
        with self._lock:
            made, study = self._known.get(_key(job, device), (0, None))
        return study if monotonic() - made < _FRESH_S else None

    def keep(self, job: m.RefereeJob, device: str, study: m.Study) -> None:
        """`job` has the study that the run started from, if any. Building on one does not make it younger."""
        key = _key(job, device)
        with self._lock:
            if not job.study or key in self._known:
                self._known[key] = self._known.pop(key)[0] if job.study else monotonic(), study
            if len(self._known) > _KEPT:
                self._known.popitem(last=False)


def _key(job: m.RefereeJob, device: str) -> bytes:
    terms = device, job.problem, job.precision, job.mode, job.casts_integers
    return hashlib.sha256(msgspec.json.encode(terms)).digest()
