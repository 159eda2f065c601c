"""kernelbench.com: a solution's `Model` gets the weights of the problem's reference."""

from validator.harnesses.kernelbench_com import bans, format
from validator.intake.harness import Harness


class KernelBenchCom(Harness):
    formats = (format.FORMAT,)
    # Some of its problems time a function of the module, and use the model only for its weights.
    also_calls = ("run", "decode_steps")
    mode = "eval"
    weights = "state-dict"
    problem_files = ("problem.yaml",)
    results_class = f"{__name__}.results:KernelBenchComResults"

    submission = staticmethod(format.submission)
    problem = staticmethod(format.problem)
    problem_folder = staticmethod(format.problem_folder)
    problem_for = staticmethod(format.problem_for)
    forbidden = staticmethod(bans.forbidden)


HARNESS = KernelBenchCom()
