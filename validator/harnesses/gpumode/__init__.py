"""GPU MODE: a function `custom_kernel(data)`, with a task's folder as the problem."""

from validator.harnesses.gpumode import format
from validator.intake.harness import Harness


class GpuMode(Harness):
    formats = (format.FORMAT,)
    entry_points = (format.ENTRY,)
    problem_files = ("task.yml", "task.yaml")
    results_class = f"{__name__}.results:GpuModeResults"

    submission = staticmethod(format.submission)
    problem = staticmethod(format.problem)
    problem_folder = staticmethod(format.problem_folder)
    implied_problem = staticmethod(format.implied_problem)


HARNESS = GpuMode()
