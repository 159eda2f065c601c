"""FlashInfer-Bench and SOL-ExecBench: solutions, definitions, workloads and traces, all in JSON."""

from types import MappingProxyType

from validator.harnesses.flashinfer import format
from validator.intake.harness import Harness


class FlashInfer(Harness):
    formats = (format.FORMAT,)
    checkout_signs = MappingProxyType({"class EvaluationStatus(": ("src", "flashinfer_bench", "scripts", "tests")})
    results_class = f"{__name__}.results:FlashInferResults"

    submission = staticmethod(format.submission)
    problem = staticmethod(format.problem)
    problem_folder = staticmethod(format.problem_folder)
    implied_problem = staticmethod(format.implied_problem)


HARNESS = FlashInfer()
