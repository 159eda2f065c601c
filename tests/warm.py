"""One fork server for all the checks of a test process, since each server takes seconds to import torch."""

import gc
import os
from importlib import import_module
from pathlib import Path
from unittest.mock import patch

from validator.options import Options
from validator.run import processes, thresholds
from validator.sandbox.forkserver import ForkServer

ALL_CALLS = {"timeout": 2 * Options.timeout}
"""For a check that needs the long series of repeated calls."""
LARGE = {"seed": 1616}
"""For a check in which tensors of a few kilobytes count as large."""


class SharedPool(processes.ProcessPool):
    """On the CPU back end, and with no spare processes, which checks with differing limits would only throw away."""

    def __init__(self):
        path = os.pathsep.join(filter(None, [str(Path(__file__).parent), os.environ.get("PYTHONPATH")]))
        with (
            patch.dict(os.environ, PYTHONPATH=path),
            patch.object(processes, "ForkServer", lambda _, env: ForkServer(f"{__name__}:preload", env)),
        ):
            super().__init__(cpu=True, ahead=False)


def preload():
    """At the default time limit a run makes each kind of call, and leaves out the long series.

    A short time limit would do that too, but then the number of calls and the knock-out would depend on the machine.
    """
    gc.disable()
    import_module("validator.run.preload").preload_all()
    gc.enable()
    scheduler = import_module("validator.run.referee.schedule").CallScheduler
    repeat, usual = scheduler.repeat, Options.timeout / thresholds.REPEAT_TIMEOUT_DIVISOR
    brief = usual, usual / thresholds.SHRUNK_HASTE
    scheduler.repeat = lambda self, patience_s, later: repeat(self, 0 if patience_s in brief else patience_s, later)
    reference = import_module("validator.run.referee.reference").Reference
    start = reference.__init__

    def start_cramped(self, problem, job, device, *rest):
        if job.seed == LARGE["seed"]:
            device.room, thresholds.PIECE_BYTES = 24 << 10, 512
        start(self, problem, job, device, *rest)

    reference.__init__ = start_cramped
