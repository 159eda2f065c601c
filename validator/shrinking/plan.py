"""Asks a sandboxed child for a version of a problem that fits a budget."""

from dataclasses import replace

from msgspec import Struct

from validator.evidence.failure import Failure
from validator.evidence.shrinkage import Shrinkage
from validator.intake.model import Problem
from validator.memo import Memo, key_of
from validator.options import Options
from validator.sandbox.asking import ask
from validator.sandbox.confinement import Confinement, Limits
from validator.sandbox.forkserver import ForkServer
from validator.sandbox.outcome import Outcome

PATIENCE_S = 120
"""A search takes a few hundred trials of milliseconds each."""
_plans = Memo["Plan"](256)


class Budget(Struct, frozen=True):
    elements: int
    """In the largest input or result of an operator."""
    weights: int
    """Elements in the largest parameter."""
    flops: int

    def __mul__(self, factor: int) -> "Budget":
        return Budget(self.elements * factor, self.weights * factor, self.flops * factor)

    def __floordiv__(self, divisor: int) -> "Budget":
        return Budget(self.elements // divisor, self.weights // divisor, self.flops // divisor)


class Request(Struct, frozen=True, kw_only=True):
    problem: Problem
    untouched: Budget
    """A problem within this is left as it is."""
    goal: Budget
    most: Budget
    """What is still worth running, if the goal cannot be reached."""
    submission: dict[str, str] = {}
    """The files of a submission whose constants the new sizes must suit."""
    any_tile: bool = False
    """Every constant of that submission that divides a size must still do so, and not only those that it divides by."""
    outer_first: bool = False
    """Shrink first the sizes along which the reference only repeats itself, so that each output keeps its scale."""


class Plan(Struct, frozen=True, kw_only=True):
    problem: Problem
    shrinkage: Shrinkage | None = None
    too_large: bool = False
    reduction: float = 1
    """How many times smaller the inputs have become, if the output has kept its shape."""
    fixed: tuple[int, ...] = ()
    """The submission's constants that kept a size from shrinking further."""


def make_plan(request: Request, options: Options, server: ForkServer) -> Plan | Failure:
    """A problem that cannot be followed on meta tensors is left as it is: a run will tell what is wrong with it."""
    key = key_of(request, options.timeout, options.memory)
    if known := _plans.get(key):
        return known
    confinement = Confinement(Limits.of(replace(options, timeout=min(options.timeout, PATIENCE_S))))
    answer: Plan | Outcome = ask(server, "validator.shrinking.search:serve", confinement, request, Plan, options.cancel)
    if isinstance(answer, Outcome):
        failure = answer.failure("run", "the problem")
        return failure if failure and failure.cause == "validator" else Plan(problem=request.problem)
    _plans.keep(key, answer)
    return answer
