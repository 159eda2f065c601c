"""Keeps what a run learned of a reference, for the next submissions to the same problem."""

from time import monotonic

from validator.memo import Memo, key_of
from validator.run import messages as m

_FRESH_S = 600
"""A GPU's clocks follow its temperature, so an older time is not held against a new one."""


class Studies:
    def __init__(self) -> None:
        self._known = Memo[tuple[float, m.Study]](256)

    def recall(self, job: m.RefereeJob, device: str) -> m.Study | None:
        made, study = self._known.get(_key(job, device)) or (0, None)
        return study if monotonic() - made < _FRESH_S else None

    def keep(self, job: m.RefereeJob, device: str, study: m.Study) -> None:
        """`job` has the study that the run started from, if any. Building on one does not make it younger."""
        key = _key(job, device)
        if not job.study:
            self._known.keep(key, (monotonic(), study))
        elif known := self._known.get(key):
            self._known.keep(key, (known[0], study))


def _key(job: m.RefereeJob, device: str) -> bytes:
    return key_of(device, job.problem, job.precision, job.mode, job.casts_integers)
