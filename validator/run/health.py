"""Whether a run can work on this machine, for `kvet doctor`."""

import socket
from contextlib import closing

from validator.build.session import child_confinement
from validator.options import Options, has_gpu
from validator.run.processes import ProcessPool
from validator.run.race_tools import NOT_INSTALLED, find_sanitizer
from validator.sandbox.channel import Channel, Closed
from validator.sandbox.forkserver import ForkServer

Line = tuple[str, bool, str]
"""What was tried, whether it works, and what was seen."""


def describe(server: ForkServer | None = None) -> list[Line]:
    if not has_gpu():
        return [("GPU", False, "there is no NVIDIA driver; --device cpu still runs C++ and Triton kernels")]
    if server is None:
        with closing(ProcessPool(cpu=False, ahead=False)) as pool:
            return describe(pool.server)
    ours, theirs = socket.socketpair()
    confinement = child_confinement(Options(timeout=120), gpu=True)
    with Channel(ours) as channel, server.start("validator.run.self_test:main", confinement, [theirs]) as job:
        try:
            lines: list[Line] = channel.receive(list[Line])
        except Closed:
            failure = job.result().failure("run", "the self-test")
            return [("GPU", False, failure.message if failure else "the self-test gave no answer")]
    tool = find_sanitizer(confinement.env["PATH"])
    return [*lines, ("race check", bool(tool), tool or f"races are not checked: {NOT_INSTALLED}")]
