"""Asks a sandboxed child how much work a problem is."""

import hashlib
import threading
from collections import OrderedDict
from dataclasses import replace

import msgspec

from validator.evidence.fact import Fact, Precision
from validator.evidence.failure import Failure
from validator.evidence.physics import Work
from validator.intake.model import Problem
from validator.options import Options
from validator.sandbox.asking import ask
from validator.sandbox.confinement import Confinement, Limits
from validator.sandbox.forkserver import ForkServer
from validator.sandbox.outcome import Outcome

PATIENCE_S = 120
"""Shapes take seconds to follow, so a problem that takes longer is not worth a check's whole time limit."""
_KEPT = 1024

_lock = threading.Lock()
_measured: OrderedDict[bytes, list[Work]] = OrderedDict()
_turns = [threading.Lock() for _ in range(64)]


class Request(msgspec.Struct, frozen=True):
    problem: Problem
    precision: Precision | None


def measure_work(problem: Problem, options: Options, server: ForkServer) -> list[Fact]:
    """A `Work` for each of the problem's cases, whose figures are unknown if they cannot be counted without values.

    If the sandbox fails there is a `Failure` too, since floors without the work would pass an impossible time.
    """
    terms = [problem.files, problem.main, problem.gradients, options.precision, options.timeout, options.memory]
    key = hashlib.sha256(msgspec.json.encode(terms)).digest()
    # Threads that want the same problem wait for the first, and do not each start a child.
    with _turns[key[0] % len(_turns)]:
        with _lock:
            works = _measured.get(key)
        if works is None:
            answer = _ask(Request(problem, options.precision), options, server)
            if isinstance(answer, Failure):
                return [Work(), answer]
            with _lock:
                works = _measured[key] = answer
                if len(_measured) > _KEPT:
                    _measured.popitem(last=False)
    return list(works)


def _ask(request: Request, options: Options, server: ForkServer) -> list[Work] | Failure:
    limits = Limits.of(replace(options, timeout=min(options.timeout, PATIENCE_S)))
    target = "validator.physics.meta:serve"
    answer: list[Work] | Outcome = ask(server, target, Confinement(limits), request, list[Work], options.cancel)
    if not isinstance(answer, Outcome):
        return answer
    failure = answer.failure("floor", "the problem")
    return failure if failure and failure.cause == "validator" else [Work()]
