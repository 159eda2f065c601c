"""Asks a sandboxed child how much work a problem is."""

from dataclasses import replace

import msgspec

from validator.evidence.fact import Fact, Precision
from validator.evidence.failure import Failure
from validator.evidence.physics import Work
from validator.intake.model import Problem
from validator.memo import Memo, key_of
from validator.options import Options
from validator.sandbox.asking import ask
from validator.sandbox.confinement import Confinement, Limits
from validator.sandbox.forkserver import ForkServer
from validator.sandbox.outcome import Outcome

PATIENCE_S = 120
"""Shapes take seconds to follow, so a problem that takes longer is not worth a check's whole time limit."""
_measured = Memo[list[Work]](1024)


class Request(msgspec.Struct, frozen=True):
    problem: Problem
    precision: Precision | None


def measure_work(problem: Problem, options: Options, server: ForkServer) -> list[Fact]:
    """A `Work` for each of the problem's cases, whose figures are unknown if they cannot be counted without values.

    If the sandbox fails there is a `Failure` too, since floors without the work would pass an impossible time.
    """
    key = key_of(problem.files, problem.main, problem.gradients, options.precision, options.timeout, options.memory)
    with _measured.turn(key):
        if (works := _measured.get(key)) is None:
            answer = _ask(Request(problem, options.precision), options, server)
            if isinstance(answer, Failure):
                return [Work(), answer]
            _measured.keep(key, works := answer)
    return list(works)


def _ask(request: Request, options: Options, server: ForkServer) -> list[Work] | Failure:
    limits = Limits.of(replace(options, timeout=min(options.timeout, PATIENCE_S)))
    target = "validator.physics.meta:serve"
    answer: list[Work] | Outcome = ask(server, target, Confinement(limits), request, list[Work], options.cancel)
    if not isinstance(answer, Outcome):
        return answer
    failure = answer.failure("floor", "the problem")
    return failure if failure and failure.cause == "validator" else [Work()]
