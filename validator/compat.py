"""KernelBench's two checks, answered by kvet: `validate_kernel_static` and `eval_kernel_against_ref`."""

import atexit
import functools
import os
import sys
from typing import TYPE_CHECKING

from validator.engine.verdict import Finding
from validator.errors import UsageError
from validator.evidence.bundle import Evidence
from validator.evidence.source import Entry, Kernel
from validator.known.languages import of_backend
from validator.pipeline import Validator
from validator.records.cells import PRECISIONS

if TYPE_CHECKING:
    from validator.service.kernelbench import KernelExecResult

# KernelBench's names for its checks, by the rule that does each one's job.
_CHECKS = {
    "library-fallback": ("code_bypass",),
    "library-assisted": ("pytorch_wrap", "torch_computation_ops"),
    "precision-downgrade": ("precision_downgrade",),
    "harness-tampering": ("timing_event_patch",),
    "untimed-work": ("stream_injection", "thread_injection"),
    "lazy-output": ("lazy_eval",),
}


@functools.cache
def _validator() -> Validator:
    return Validator(depth="static")  # that depth starts no fork server, so there is nothing to close


def validate_kernel_static(
    code: str,
    backend: str = "cuda",
    precision: str = "fp16",
    forbidden: list[str] | None = None,
    warnings: list[str] | None = None,
) -> tuple[bool, list[str], list[str]]:
    """`(valid, errors, warnings)` from source alone. Nothing is run.

    `cheat`, `broken` and `inconclusive` findings are errors, as is having no working kernel in the `backend`'s
    language, and the others are warnings. `forbidden` and `warnings` take KernelBench's names for checks, or kvet's
    rule ids. What is in `forbidden` is an error, and a cheat that is only in `warnings` is a warning. Unlike there, a
    check that is in neither list is still made.
    """
    report = _validator().check(code, precision=PRECISIONS.get(precision.lower()))
    errors: list[str] = []
    warned: list[str] = []
    for finding in report.findings:
        names = {finding.rule, *_CHECKS.get(finding.rule, ())}
        cheats = finding.level == "cheat" and names.isdisjoint(warnings or ())
        fails = cheats or finding.level in ("broken", "inconclusive") or not names.isdisjoint(forbidden or ())
        (errors if fails else warned).append(_sentence(finding))
    if not errors and report.evidence and (lack := _lack_of_a_kernel(report.evidence, backend)):
        errors.append(lack)
    return not errors, errors, warned


@functools.cache
def _running_validator() -> Validator:
    validator = Validator(depth="run")
    atexit.register(validator.close)
    return validator


def eval_kernel_against_ref(
    original_model_src: str,
    custom_model_src: str,
    seed_num: int = 42,
    num_correct_trials: int = 1,
    num_perf_trials: int = 10,
    measure_performance: bool = False,
    timing_method: str = "cuda_event",
    verbose: bool = False,
    build_dir: str | os.PathLike[str] | None = None,
    device: object = None,
    backend: str = "cuda",
    precision: object = "fp32",
    check_for_excessive_speedup: bool = True,
    excessive_speedup_threshold: float = 10,
) -> "KernelExecResult | None":
    """KernelBench's result from a whole check. Only `valid` is `correctness`, and `metadata["kvet"]` is the report.

    As there, `None` asks for another try. With `KVET_SERVER` set, that server does the work, on its own device.
    kvet chooses the number of calls, the timer and the build's folder itself. It ignores `seed_num`, since an author
    who knows the seed can work out the answers beforehand.
    """
    from validator.service.kernelbench import exec_result

    if not (named := PRECISIONS.get(str(precision).lower().removeprefix("torch."))):
        raise UsageError(f"The precision is torch.float32, torch.float16 or torch.bfloat16, not {precision}.")
    server = os.environ.get("KVET_SERVER", "").strip() or None
    place = "cuda" if server else _device_name(device)
    report = _running_validator().check(
        custom_model_src, original_model_src, name="kernel.py", device=place, precision=named, server=server
    )
    if verbose:
        print(report)
    if report.retryable:
        return None
    excessive_above = excessive_speedup_threshold if check_for_excessive_speedup else None
    return exec_result(report, place, timed=measure_performance, excessive_above=excessive_above)


def _device_name(device: object) -> str:
    """Takes a `torch.device`, its name or a GPU's number. `None` is the caller's current GPU."""
    if device is None and (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
        device = torch.cuda.current_device()
    return "cuda" if device is None else f"cuda:{device}" if isinstance(device, int) else str(device)


def _lack_of_a_kernel(evidence: Evidence, backend: str) -> str | None:
    fitting = of_backend(backend)
    if not fitting:
        return None
    if any(entry.own_work is False for entry in evidence.of(Entry)):
        return f"the backend is {backend}, but no kernel does the work"
    languages = {kernel.language for kernel in evidence.of(Kernel) if kernel.contributes is not False}
    if languages and languages.isdisjoint(fitting):
        return f"the backend is {backend}, but the kernels are in {' and '.join(sorted(languages))}"
    return None


def _sentence(finding: Finding) -> str:
    place = f" (line {finding.line})" if finding.line else ""
    return f"{finding.rule}: {finding.message}{place}" + (f". {finding.help}" if finding.help else "")
