"""KernelBench: a class `ModelNew` replaces the problem's `Model`."""

from types import MappingProxyType

from validator.harnesses.kernelbench import format
from validator.intake.gradients import with_gradients_if_asked
from validator.intake.harness import Harness


class KernelBench(Harness):
    formats = (format.FORMAT,)
    entry_points = ("ModelNew.forward", "Model.forward")
    casts_integers = True
    plain_problems = True
    checkout_signs = MappingProxyType({"def eval_kernel_against_ref(": ("src", "scripts", "tests", "notebooks")})
    results_class = f"{__name__}.results:KernelBenchResults"

    submission = staticmethod(format.submission)
    problem = staticmethod(format.problem)
    problem_for = staticmethod(with_gradients_if_asked)


HARNESS = KernelBench()
