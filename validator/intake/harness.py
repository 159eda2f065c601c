"""The interface between kvet and one harness, such as KernelBench. Each folder in `harnesses` implements it."""

import pkgutil
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from validator.evidence.fact import Fact, Mode, Weights
from validator.evidence.source import Forbidden
from validator.intake.document import Document
from validator.intake.model import Problem, Submission

if TYPE_CHECKING:
    from validator.records.reader import Results


class Builder(NamedTuple):
    """A harness's own function for compiling CUDA text, as the source stage needs to know it."""

    parameters: tuple[str, ...]
    """Their names. The first is the CUDA source, the second the function to export, the third any C++ source."""
    inline_arguments: Callable[..., dict[str, Any]] | None = None
    """Turns its arguments into those that it passes to `load_inline`, so that the build can start early."""
    suffix: str = ""
    """It exports the source's function `NAME` + `suffix` as `NAME`."""


class Harness(Protocol):
    """Subclass it and override what applies. A reading method returns `None` for input of another harness.

    Nothing here may run a submission or import torch. Code that builds or calls one goes into the folder's
    `adapter.py`, which `glue` connects and only a sandboxed child imports.
    """

    formats: tuple[str, ...] = ()
    """The values of `Submission.format` and `Problem.format` that it produces."""
    entry_points: tuple[str, ...] = ()
    """What it calls in a submission: a function, or `Class.method`."""
    also_calls: tuple[str, ...] = ()
    """Module-level functions that it calls besides the entry point, if the submission defines them."""
    mode: Mode = "train"
    """The mode in which a run calls its submissions, unless the user names one."""
    weights: Weights = "seed"
    """How a run gives them the reference's weights, unless the user says."""
    tolerance: float | None = None
    """Its `atol` and `rtol`, if it sets them itself whatever the problem."""
    casts_integers: bool = False
    """At a stated precision it casts every input, integers and booleans too."""
    plain_problems: bool = False
    """Its problem files need no adapter, so the source stage can interpret them."""
    problem_files: tuple[str, ...] = ()
    """A folder that contains one of these files is a problem."""
    harness_files: tuple[str, ...] = ()
    """Its own files that lie beside a submission, and are not part of it."""
    checkout_signs: Mapping[str, tuple[str, ...]] = MappingProxyType({})
    """Text found only in its own code, and the folders of its checkout that an audit then skips."""
    extension: str = ""
    """The module that it builds from all of a submission's C++ and CUDA files, for the Python to import."""
    builders: Mapping[str, Builder] = MappingProxyType({})
    """Its wrappers of `load_inline` by dotted name."""
    results_class: str = ""
    """The `module:Class` that reads its recorded results. A name, so that a single check does not import that code."""

    def submission(self, document: Document, problem: Problem | None, entry: str | None) -> Submission | None:
        return None

    def problem(self, document: Document) -> Problem | None:
        return None

    def problem_folder(self, folder: Path) -> Problem | None:
        return None

    def implied_problem(self, submission: Submission) -> Problem | None:
        """The problem that the submission itself names, used when none is given."""
        return None

    def problem_for(self, submission: Submission, problem: Problem) -> Problem:
        """Its problem as it is put to this submission, which may solve only one of its parts."""
        return problem

    def forbidden(self, submission: Submission, problem: Problem | None, facts: Sequence[Fact]) -> list[Forbidden]:
        """What it would refuse the submission for, whatever its output. `facts` are the source stage's."""
        return []

    def results(self) -> "Results | None":
        return pkgutil.resolve_name(self.results_class)() if self.results_class else None
