"""Imports a submission in a sandboxed child, and classifies the errors that it raises."""

import importlib.util
import linecache
import os
import re
import socket
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from types import FrameType, ModuleType
from typing import Any

import torch
from msgspec.structs import replace

from validator.build.binary.names import qualified
from validator.build.hooks import EXTENSIONS, BuildError, Hooks
from validator.build.printing import print_by_lines
from validator.evidence.fact import StageName
from validator.evidence.failure import Cause, Failure
from validator.harnesses import ENTRY_POINTS
from validator.intake.glue import DRIVER_ENTRY
from validator.intake.model import Problem, Submission

DRIVER = "kvet_driver"
_MAX_DETAIL = 4000
_PACKAGE = str(Path(__file__).parents[1])
_OUT_OF_ROOM = re.compile(
    r"No space left on device|Disk quota exceeded|can't allocate memory|Cannot allocate memory|can't start new thread"
)
_root = ""


class MissingModel(Exception):
    """The harness calls `ModelNew`, and would fail too."""


class ProblemError(Exception):
    """The problem's code failed where it was run ahead of the submission's."""


def load_submission(submission: Submission, problem: Problem | None, broker: socket.socket) -> ModuleType:
    global _root
    _root = os.getcwd()
    print_by_lines()
    shared = {path: problem.files[path] for path in problem.shared} if problem else {}
    driver = {f"{DRIVER}.py": submission.driver} if submission.driver else {}
    for path, text in (shared | submission.files | driver).items():
        file = Path(_root, path)
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(_as_utf8(text) if file.suffix == ".py" else text, encoding="utf-8", errors="replace")
    main = Path(_root, next(iter(driver), submission.main))
    sys.path[:0] = dict.fromkeys([str(main.parent), _root])
    importlib.invalidate_caches()
    Hooks(broker, lambda: _place(traceback.walk_stack(sys._getframe()), submission)).install()

    name = (
        main.stem
        if main.stem.isidentifier() and main.stem not in sys.modules.keys() | sys.stdlib_module_names
        else "submission"
    )
    spec = importlib.util.spec_from_loader(name, loader=None, origin=str(main))
    assert spec
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    module.__file__ = str(main)
    sys.argv = [str(main)]
    if problem and problem.namespace:
        try:
            _execute(problem.files[problem.main], f"<{problem.main}>", module)
        except Exception as error:
            raise ProblemError(_summary(error)) from error
    _execute(submission.driver or submission.files[submission.main], str(main), module)
    return module


def find_entry(module: ModuleType, submission: Submission, construct: Callable[[type], Any]) -> Any:
    """What the harness calls. Where that is a model, `construct` makes the instance from its class."""
    names = (submission.entry,) if submission.entry and not submission.driver else ENTRY_POINTS
    for name in names:
        owner, _, method = name.partition(".")
        if (found := getattr(module, owner, None)) is None:
            continue
        if not isinstance(found, type):
            return getattr(found, method) if method else found
        if issubclass(found, torch.autograd.Function):
            return found.apply
        instance = construct(found)
        return instance if method in ("", "forward") and callable(instance) else getattr(instance, method or "forward")
    if submission.entry == DRIVER_ENTRY and not submission.driver:
        raise MissingModel
    raise AttributeError(f"it defines no {' or '.join(names)}; name the entry point with --entry")


def describe_error(error: BaseException, submission: Submission, stage: StageName) -> Failure:
    chain = list(_chain(error))
    frames = [frame for one in chain for frame in reversed(list(traceback.walk_tb(one.__traceback__)))]
    path, line = _place(frames, submission)
    for one in chain:
        if isinstance(one, BuildError):
            return one.failure
        if isinstance(one, SyntaxError) and (file := _relative(one.filename or "")) in submission.files:
            return Failure(stage=stage, cause="syntax", message=one.msg[:300], path=file, line=one.lineno)
    if failure := _triton_failure(chain, submission, stage):
        return failure if failure.line else replace(failure, path=path, line=line)
    cause, message = _cause(chain, submission, ours=path is None and _raised_by_us(error))
    report = traceback.TracebackException.from_exception(error)
    report.stack[:] = [frame for frame in report.stack if not frame.filename.startswith(_PACKAGE)] or report.stack
    detail = "".join(report.format()).replace(f"{_root}/", "")[-_MAX_DETAIL:]
    return Failure(stage=stage, cause=cause, message=message, detail=detail, path=path, line=line)


def _triton_failure(chain: list[BaseException], submission: Submission, stage: StageName) -> Failure | None:
    """At the innermost line that is the user's: an error in `tl.sum` lies in Triton's own source."""
    errors = [
        one for one in chain if type(one).__module__.startswith("triton.compiler") or type(one).__name__ == "PTXASError"
    ]
    if not errors:
        return None
    said = getattr(errors[-1], "error_message", None) or str(chain[-1]).strip().rpartition("\n")[2]
    said = re.sub(r"""(?s)^\w+\((["'])(.*)\1\)$""", r"\2", str(said))  # Triton gives some errors by their repr
    message = f"Triton cannot compile the kernel: {said[:300]}"
    for error in reversed(errors):
        source, number = getattr(error, "src", None), getattr(getattr(error, "node", None), "lineno", None)
        if isinstance(source, str) and number:
            lines = [line.strip() for line in source.split("\n")[:number]]
            for path, text in submission.files.items():
                written = [line.strip() for line in text.split("\n")]
                for start in (index for index, line in enumerate(written) if line == lines[0]):
                    if written[start : start + number] == lines:
                        return Failure(stage=stage, cause="compile", message=message, path=path, line=start + number)
    return Failure(stage=stage, cause="compile", message=message, detail=str(errors[-1])[-_MAX_DETAIL:])


def _cause(chain: list[BaseException], submission: Submission, *, ours: bool) -> tuple[Cause, str]:
    error = chain[0]
    if isinstance(error, ProblemError):
        return "problem", f"the problem raised {error}"
    if isinstance(error, MissingModel):
        return "crash", "it defines no ModelNew, which the problem's harness calls; --entry names another entry point"
    for one in chain:
        text = _summary(one)
        if isinstance(one, ModuleNotFoundError) and one.name:
            return "dependency", f"the package {one.name[:200]} is not installed"
        if found := re.search(r"([\w.+-]+\.so[\d.]*): cannot open shared object file", text):
            return "dependency", f"the library {found[1]} is not installed"
        if EXTENSIONS in text and (found := re.search(r"undefined symbol: (\w+)", text)):
            return (
                "compile",
                f"{'::'.join(qualified(found[1]))} is declared, but nothing defines it with that signature",
            )
        if "does not define module export function" in text:
            return "compile", "the extension has no binding: give load_inline its functions, or write a PYBIND11_MODULE"
        if (
            isinstance(one, ImportError)
            and one.path
            and _relative(one.path) not in submission.files
            and "cannot import name" in text
        ):
            return "dependency", f"the installed version lacks a name: {str(one).partition(' (')[0][:200]}"
        if "re-initialize CUDA in forked" in text and not _forks(submission):
            return "validator", "torch cannot start CUDA here, since the fork server had asked the driver for a GPU"
        if isinstance(one, MemoryError) or _OUT_OF_ROOM.search(text):
            return "limit", f"the submission ran out of room (--memory, --disk-quota): {text}"
    return (
        ("validator", f"kvet's loader failed: {_summary(error)}")
        if ours
        else ("crash", f"the submission raised {_summary(error)}")
    )


def _forks(submission: Submission) -> bool:
    return any(re.search(r"multiprocessing|ProcessPool|\bfork\b", text) for text in submission.files.values())


def _execute(text: str, filename: str, module: ModuleType) -> None:
    # Triton reads a kernel's source back, and a problem has no file here.
    linecache.cache[filename] = (len(text), None, [line + "\n" for line in text.split("\n")], filename)
    exec(compile(text, filename, "exec", dont_inherit=True), vars(module))


def _as_utf8(text: str) -> str:
    """The text is decoded already, so a coding line would now be wrong."""
    lines = text.split("\n", 2)
    lines[:2] = [re.sub(r"^(\s*#.*?coding[:=]\s*)[-\w.]+", r"\1utf-8", line) for line in lines[:2]]
    return "\n".join(lines)


def _chain(error: BaseException) -> Iterator[BaseException]:
    """An error, and those that it was raised from. One that was merely being handled counts only if it is a build's."""
    current: BaseException | None = error
    for _ in range(16):
        if current is None:
            return
        yield current
        context = current.__context__
        current = current.__cause__ or (context if isinstance(context, BuildError | ImportError) else None)


def _summary(error: BaseException) -> str:
    try:
        first, *more = (line.strip() for line in str(error).strip().split("\n", 2)[:2])
        text = " ".join([first, *more]) if first.startswith("Error(s) in loading state_dict") else first
    except Exception:
        text = ""
    return (f"{type(error).__name__}: {text}" if text else type(error).__name__)[:500]


def _raised_by_us(error: BaseException) -> bool:
    files = [frame.f_code.co_filename for frame, _ in traceback.walk_tb(error.__traceback__)]
    return (
        bool(files)
        and files[-1].startswith(str(Path(__file__).parent))
        and not any(file.startswith(_root) for file in files)
    )


def _place(innermost_first: Iterable[tuple[FrameType, int]], submission: Submission) -> tuple[str | None, int | None]:
    for frame, line in innermost_first:
        if (path := _relative(frame.f_code.co_filename)) in submission.files:
            return path, line
    return None, None


def _relative(filename: str) -> str:
    return filename.removeprefix(f"{_root}/")
