"""The dry run's sandboxed process: it calls the submission on meta tensors, and reports what Triton compiled."""

import contextlib
import copy
import linecache
import os
import socket
import traceback
from types import ModuleType
from typing import Any

import torch
from msgspec.structs import replace
from torch.utils._pytree import tree_map_only

from validator.build.dry_run.messages import Progress, Task
from validator.build.dry_run.stand_in_driver import StandInDriver
from validator.build.dry_run.stand_in_gpu import MADE_UP, META, StandInGpu
from validator.build.loading import describe_error, find_entry, load_submission
from validator.evidence.binary import KernelUsage, UncompiledKernel
from validator.evidence.failure import Failure
from validator.intake.adapters.devices import redirected
from validator.intake.adapters.gradients import differentiated
from validator.intake.problem_module import cases_of, load_problem
from validator.known.architectures import architectures
from validator.sandbox.channel import Channel

MOST_KERNELS, _MOST_CASES = 64, 8
_DTYPES = {"fp32": torch.float32, "tf32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}


def main(judge: socket.socket, broker: socket.socket) -> None:
    channel = Channel(judge, 64 << 20)
    with torch.no_grad():
        channel.send(replace(_DryRun(channel.receive(Task), channel).run(broker), ended=True))


class _DryRun:
    def __init__(self, task: Task, channel: Channel) -> None:
        self._task, self._channel, self._root = task, channel, os.getcwd()
        self._dtype = _DTYPES.get(task.precision or "")
        self._gpu = StandInGpu(architectures()[task.architectures[0]], task.gpu_name)
        self._driver = StandInDriver(self._gpu, self._launched)
        self._kernels: dict[KernelUsage, KernelUsage] = {}
        self._timed_case = True
        self._module: ModuleType | None = None

    def run(self, broker: socket.socket) -> Progress:
        try:
            self._driver.install()
            with META, redirected(META):
                problem = load_problem(self._task.problem)
        except Exception as error:
            return replace(self._progress(), stop=replace(self._describe(error), cause="problem"))
        self._gpu.install()
        first = self._confirmed(problem, broker)
        for number in self._task.architectures[1:] if first.failure or first.caught else ():
            self._gpu.architecture = architectures()[number]
            other = self._confirmed(problem, broker)
            if not (other.failure or other.caught):
                return other
        return first

    def _confirmed(self, problem: ModuleType, broker: socket.socket) -> Progress:
        """A made-up value may lead where real ones never do. So an error counts only if unlike ones give it too."""
        self._gpu.value = MADE_UP[0]
        first = self._attempt(problem, broker)
        for value in MADE_UP[1:] if self._gpu.made_up_a_value and (first.failure or first.caught) else ():
            self._gpu.value = value
            other = self._attempt(problem, broker)
            if (other.failure, other.caught) != (first.failure, first.caught):
                return replace(first, failure=None, caught=(), stop=first.failure)
        return first

    def _attempt(self, problem: ModuleType, broker: socket.socket) -> Progress:
        self._kernels.clear()
        self._driver.errors.clear()
        try:
            if not self._module:
                with self._gpu:
                    self._module = load_submission(self._task.submission, self._task.problem, broker)
            self._call(problem, self._module)
        except BaseException as error:
            failure = self._describe(error)
            # Any other error may come from the stand-ins, or from the lack of values.
            if not self._is_refusal(error) or self._gpu.autocast:
                return replace(self._progress(), stop=failure)
            return replace(self._progress(), failure=replace(failure, cause="compile"))
        caught = {
            function: self._uncompiled(function, error)
            for function, error in self._driver.errors
            if self._is_refusal(error) and not self._gpu.autocast
        }
        return replace(self._progress(), caught=tuple(caught.values())[:MOST_KERNELS])

    def _call(self, problem: ModuleType, module: ModuleType) -> None:
        with META, redirected(META):
            arguments = list(problem.get_init_inputs())
            loads = self._task.loads_state and hasattr(problem, "Model")
            state = self._placed(problem.Model(*copy.deepcopy(arguments))).state_dict() if loads else None

        def construct(kind: type) -> Any:
            model = self._placed(kind(*copy.deepcopy(arguments)))
            if state is not None and isinstance(model, torch.nn.Module):
                model.load_state_dict(state)  # a model may pack its weights here
            return model

        with META, self._gpu:
            entry = find_entry(module, self._task.submission, construct)
        entry = differentiated(entry) if self._task.problem.gradients else entry
        # The last case is the timed one, so its figures are the ones to report.
        for index, case in enumerate(cases_of(problem)[::-1][:_MOST_CASES]):
            self._timed_case = index == 0
            with META, redirected(META):
                inputs = tree_map_only(torch.Tensor, self._cast, problem.get_inputs(**case))
            with self._gpu:
                entry(*(inputs if isinstance(inputs, list | tuple) else [inputs]))

    def _placed(self, model: Any) -> Any:
        if not isinstance(model, torch.nn.Module):
            return model
        model = model.to(device=META, dtype=self._dtype)
        return model if self._task.training else model.eval()

    def _cast(self, tensor: torch.Tensor) -> torch.Tensor:
        return tensor.to(META, self._dtype if tensor.is_floating_point() and tensor.element_size() > 1 else None)

    def _is_refusal(self, error: BaseException | None) -> bool:
        """Triton raised it at a launch, as it would with a real GPU."""
        while error and not any(error is raised for _, raised in self._driver.errors):
            error = error.__cause__
        if error is None:
            return False
        innermost = error
        while innermost.__cause__:
            innermost = innermost.__cause__
        files = [frame.f_code.co_filename for frame, _ in traceback.walk_tb(innermost.__traceback__)]
        ours = isinstance(innermost, OSError | MemoryError) or "StandIn" in str(innermost)
        if ours or (files and files[-1].startswith(os.path.dirname(__file__))):
            return False
        if type(error).__name__ == "PTXASError":
            return "`ptxas` failed with error code 255" in str(error)  # and was not killed
        if isinstance(error, KeyError):  # an unknown launch option, which may be another vendor's
            return len(self._task.architectures) == 1 and "unrecognised" in str(error)
        if isinstance(error, TypeError):
            return "dynamic_func()" in str(error)  # the launch's arguments do not fit the kernel's parameters
        return type(error).__module__.startswith("triton.") or any(
            sign in str(error) for sign in ("PassManager::run failed", "num_warps must be", "error encountered during")
        )

    def _describe(self, error: BaseException) -> Failure:
        failure = describe_error(error, self._task.submission, "build")
        if type(error).__name__ == "OutOfResources":
            needs, limit, what = (getattr(error, name) for name in ("required", "limit", "name"))
            unit = " bytes of" if what == "shared memory" else ""
            gpu = self._task.gpu_name or f"sm_{self._gpu.architecture.number}"
            message = (
                f"the kernel needs {needs:,}{unit} {what} for a block, and {gpu} has {limit:,}; "
                "lower its block sizes, num_stages or num_warps"
            )
            return replace(failure, message=message, detail="")
        return failure

    def _uncompiled(self, function: Any, error: Exception) -> UncompiledKernel:
        failure = self._describe(error)
        path, line = (failure.path, failure.line) if failure.line else self._place(function)
        return UncompiledKernel(name=function.__name__, error=failure.message, path=path, line=line)

    def _launched(self, function: Any, usage: KernelUsage) -> None:
        key = replace(usage, blocks=None)
        if self._timed_case and key not in self._kernels and len(self._kernels) < MOST_KERNELS:
            path, line = self._place(function)
            if path:  # a library's kernel is not the submission's to tune
                self._kernels[key] = replace(usage, path=path, line=line, span=function.__name__)
                self._channel.send(self._progress())

    def _place(self, function: Any) -> tuple[str | None, int | None]:
        """The line of its `def`, which comes after its decorators."""
        file, first = function.__code__.co_filename, function.__code__.co_firstlineno
        path = file.removeprefix(f"{self._root}/")
        if path in self._task.submission.files:
            with contextlib.suppress(StopIteration):
                lines = enumerate(linecache.getlines(file)[first - 1 :], first)
                return path, next(number for number, text in lines if text.lstrip().startswith("def "))
        return None, None

    def _progress(self) -> Progress:
        return Progress(architecture=self._gpu.architecture.number, kernels=tuple(self._kernels.values()))
