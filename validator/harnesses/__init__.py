"""The harnesses that kvet knows, and the functions that read a submission or a problem in any of their formats.

Each harness is one folder. Its `__init__.py` defines `HARNESS`, which implements `intake.harness.Harness`. By
convention `format.py` reads its files, `adapter.py` builds and calls them in a sandboxed child, and `results.py` reads
its recorded results.
"""

import dataclasses
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path

from msgspec.structs import replace

from validator.child import ChildFailed
from validator.errors import UsageError
from validator.evidence.failure import Failure
from validator.evidence.source import Excerpt
from validator.intake import neighbours
from validator.intake.answers import Program, Wanted
from validator.intake.document import NATIVE_SUFFIXES, Document, Unreadable, file_name, lower_first, read_document
from validator.intake.glue import DRIVER_ENTRY
from validator.intake.harness import Harness
from validator.intake.model import Problem, Saved, Submission, entry_names
from validator.intake.python import defines
from validator.options import Options

# Each is asked in turn whether a file is its own, so the most general come last.
_FOLDERS = ("flashinfer", "kernelbench_com", "sakana", "gpumode", "cuda_agent", "autokernel", "kernelbench", "plain")

HARNESSES: tuple[Harness, ...] = tuple(import_module(f"{__name__}.{folder}").HARNESS for folder in _FOLDERS)

ENTRY_POINTS = tuple(dict.fromkeys([DRIVER_ENTRY, *(name for one in HARNESSES for name in one.entry_points)]))
"""What kvet looks for, in this order, in a submission that names no entry point."""


def harness_of(format: str) -> Harness:
    """The harness that produces a `Submission.format` or `Problem.format`. Any other counts as plain code."""
    return next((harness for harness in HARNESSES if format in harness.formats), HARNESSES[-1])


def read_submission(
    given: Path | str | bytes,
    problem: Problem | None,
    *,
    entry: str | None = None,
    name: str | None = None,
    parts: Mapping[str, str] | None = None,
) -> Submission:
    """Takes the file's `Path`, its text as a `str`, or its content as `bytes`. `parts` are its other files' texts."""
    name = name or (str(given) if isinstance(given, Path) else "<source>")
    try:
        document = read_document(given, name, _wanted(problem, entry))
        native = (part for part in parts or () if part.endswith(NATIVE_SUFFIXES))
        document = dataclasses.replace(document, linked=tuple(one for one in native if f'"{one}"' not in document.code))
        for harness in HARNESSES:
            if found := harness.submission(document, problem, entry):
                found = _without_the_problems_model(found, document, problem)
                return _with_parts(_with_neighbours(found, document, problem, harness), parts or {})
        raise Unreadable("The file is in no format that kvet knows.")
    except Unreadable as error:
        failure = Failure(stage="source", cause=error.cause, message=str(error), path=file_name(name), line=error.line)
    except ChildFailed as error:
        failure = Failure(stage="source", cause="validator", message=str(error), retryable=error.retryable)
    return Submission(name=name, format="unknown", files={file_name(name): ""}, main=file_name(name), failure=failure)


def _wanted(problem: Problem | None, entry: str | None) -> Wanted:
    """What to look for in a model's answer, which often quotes the problem's `Model` too."""
    if entry:
        return Wanted((entry,), required=True)
    names = entry_names(ENTRY_POINTS)
    entry_points = tuple(name for name in ENTRY_POINTS if name.partition(".")[0] in names)
    return Wanted(entry_points, required=bool(problem and problem.namespace))


def _without_the_problems_model(submission: Submission, document: Document, problem: Problem | None) -> Submission:
    """In the problem's namespace, a search for entry points would take the reference for a missing `ModelNew`."""
    if not (problem and problem.namespace) or submission.entry or submission.driver or "import *" in document.code:
        return submission
    has_entry = any(defines(document.code, name.partition(".")[0]) for name in ENTRY_POINTS)
    return submission if has_entry else replace(submission, entry=DRIVER_ENTRY)


def read_problem(given: Path | str | bytes) -> Problem:
    """Takes a file, a folder, or a file's text or bytes. Raises `UsageError` if it is not a problem."""
    name = str(given) if isinstance(given, Path) else "problem"
    try:
        source = (
            given if isinstance(given, Path) and given.is_dir() else read_document(given, name, Wanted(("get_inputs",)))
        )
        for harness in HARNESSES:
            if found := harness.problem_folder(source) if isinstance(source, Path) else harness.problem(source):
                return found
    except (Unreadable, ChildFailed) as error:
        raise UsageError(f"Cannot use the problem {name}: {lower_first(str(error))}") from None
    except OSError as error:
        raise UsageError(f"Cannot read {name}: {error.strerror}.") from None
    raise UsageError(
        f"{name} is not a problem: give a Python file with get_inputs() and Model or reference(), "
        "a task's folder, or a FlashInfer-Bench or SOL-ExecBench definition."
    )


def implied_problem(submission: Submission) -> Problem | None:
    """The problem that the submission itself names, used when none is given."""
    return harness_of(submission.format).implied_problem(submission)


def problem_for(submission: Submission, problem: Problem) -> Problem:
    """The problem as it is put to this submission: Sakana's forward or backward task, with gradients or without."""
    return harness_of(problem.format).problem_for(submission, problem)


def with_harness_defaults(options: Options, submission: Submission) -> Options:
    """The options of a run, with what the user left open as the submission's harness has it."""
    harness = harness_of(submission.format)
    return dataclasses.replace(
        options,
        mode=options.mode or submission.mode or harness.mode,
        weights=options.weights or harness.weights,
        tolerance=harness.tolerance if options.tolerance is None else options.tolerance,
    )


def _with_neighbours(
    submission: Submission, document: Document, problem: Problem | None, harness: Harness
) -> Submission:
    """Adds the files beside the submission that it imports or includes, except the problem's and the harness's."""
    if document.language == "json":
        return submission
    if document.extracted:
        submission = _with_parts(submission, document.extracted.files)

    def is_foreign(key: str, text: str) -> bool:
        if problem and (key in problem.shared or (text.strip() and text in problem.files.values())):
            return True
        return key in harness.harness_files

    shown = file_name(document.name)
    if submission.files != {shown: document.saved} and (document.path or document.code != document.saved):
        excerpt = document.extracted and _excerpt(document.extracted, shown)
        saved = Saved(name=shown, text=document.saved, parts=tuple(submission.files), excerpt=excerpt)
        submission = replace(submission, saved=saved)
    return replace(submission, files=neighbours.gather(document.path, submission.files, is_foreign))


def _with_parts(submission: Submission, parts: Mapping[str, str]) -> Submission:
    files = dict(submission.files)
    for name, code in parts.items():
        if neighbours.can_add(name, files) and len(files) < neighbours.MAX_FILES:
            files[name] = code
    return replace(submission, files=files)


def _excerpt(program: Program, path: str) -> Excerpt:
    lines = ", ".join(f"{first}-{last}" if last > first else str(first) for first, last in program.lines)
    return Excerpt(path=path, line=program.lines[0][0], lines=lines, passed_over=max(program.passed_over, default=0))
