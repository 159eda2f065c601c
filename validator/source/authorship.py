"""Decides whose work reaches the output: the submission's own kernels', or a library's."""

from collections.abc import Callable, Iterable
from functools import cache, cached_property

from validator.known import operations
from validator.source.interpreter.flow import Cell, ancestors, descendants, reached
from validator.source.interpreter.kernels import Kernel
from validator.source.interpreter.trace import Work
from validator.source.reference import Reference
from validator.source.simulation import Outcome

Known = bool | None


def either(answers: list[Known]) -> Known:
    return True if True in answers else None if None in answers else False


class Authorship:
    def __init__(self, outcome: Outcome, standalone: bool, reference: Callable[[], Reference | None]) -> None:
        self.trace = trace = outcome.interp.trace
        self.hangs_on = ""
        """Names an unknown setting, such as the mode, under one value of which no own kernel works."""
        self.reference = cache(reference)
        self._artifacts = outcome.interp.artifacts
        self._returned = outcome.outputs
        replayed = any(work.kind == "replay" and work.phase == "call" for work in trace.works)
        self.timed = {work for work in trace.works if work.phase == "call" or (replayed and work.captured)}
        everything = standalone or outcome.guessed
        self.output = ancestors([work.cell for work in trace.works] if everything else outcome.outputs | outcome.inputs)
        sure = [work.cell for work in trace.works if everything and not work.may_be_numbers]
        self._results = [*outcome.outputs, *outcome.inputs, *sure]
        self._lost = ancestors(trace.escaped)
        self._from_inputs = descendants(outcome.inputs, self.output) if not standalone else self.output
        self.library = [
            work for work in trace.works if work.kind == "library" and work in self.timed and work.cell in self.output
        ]
        if any(work.may_be_numbers for work in self.library):
            self.library = self._without_sizes()
        if outcome.guessed and self.library and self._may_have_followed_only_helpers():
            self.library = []
        if not any(work.cell in self._from_inputs or work.operation in operations.HEAVY for work in self.library):
            self.library = []  # a bias that is added to zeros computes nothing
        self._done = {work.operation for work in self.library}
        self.heaviest = max(map(operations.rank, self._done), default=0)
        self.opaque = [work for work in trace.works if work.kind == "opaque" and self._may_be_timed(work)]
        given = any(work.cell.needs for work in trace.works if work.kind == "opaque")
        if not given and all(work.missing_module for work in self.opaque):
            # Modules that were never given a buffer cannot have done the work, unless they give the result.
            self.opaque = [work for work in self.opaque if work.cell in self.output]
        self.unsure = bool(self.opaque or trace.lost_track or not outcome.returned)
        self.launches: dict[Kernel, list[Work]] = {}
        for work in trace.works:
            if work.kernel:
                self.launches.setdefault(work.kernel, []).append(work)
        self._doubt_of_a_launch = ""
        self.own = {work: self._contributes(work) for works in self.launches.values() for work in works}
        self.own_work = either([*self.own.values(), None if self.unsure else False])
        self._working = [work for work, contributes in self.own.items() if contributes is not False]
        self._common = set.intersection(*(work.conditions for work in self._working)) if self._working else set()

    def _without_sizes(self) -> list[Work]:
        """Arithmetic on values of unknown type is a library's work only if its result is used as a tensor is."""
        used = self._data_sources(self._results)
        launched = any(work.kernel for work in self.timed)
        return [
            work
            for work in self.library
            if not work.may_be_numbers
            or (work.cell in used and not (work.in_place and launched))
            or (work.operation != "elementwise" and not launched)
        ]

    def _may_have_followed_only_helpers(self) -> bool:
        """The public functions may just work out sizes, while a private one is what launches the kernel."""
        launched = {work.kernel for work in self.trace.works}
        only_sizes = all(work.may_be_numbers and work.operation == "elementwise" for work in self.library)
        unlaunched = (kernel for kernel in self._artifacts.kernels.values() if kernel not in launched)
        return only_sizes and any(kernel.reading[0].effect != "nothing" for kernel in unlaunched)

    def _data_sources(self, cells: Iterable[Cell], through_links: bool = False) -> set[Cell]:
        """Like `ancestors`, but without a launch's scalar arguments. A link is what an object only may hold."""
        loads = {work.cell: work.loads for work in self.trace.works if work.kernel}

        def sources(cell: Cell) -> list[Cell]:
            return [one for one in loads.get(cell, cell.needs) if through_links or one.kind != "link"]

        return reached(cells, sources)

    def is_conditional(self) -> bool:
        """Libraries compute, and each own kernel that works does so under a condition."""
        return self.heaviest > 0 and bool(self._working) and all(work.conditions for work in self._working)

    def _may_be_timed(self, work: Work) -> bool:
        return work in self.timed or any(guard.kind == "escape" for guard in work.guards)

    def reaches(self, work: Work) -> Known:
        if work.kernel and work.kernel.reading[0].effect == "nothing":
            return False
        if work.cell in self.output:
            return True
        return None if not work.exact or work.cell in self._lost or self.unsure else False

    def _contributes(self, work: Work) -> Known:
        assert work.kernel
        effect = work.kernel.reading[0].effect
        if effect == "nothing" or not self._may_be_timed(work):
            return False
        counts: Known = True
        if effect == "fills":
            reference = None if self._done else self.reference()
            counts = reference is not None and not reference.reads_inputs
        elif effect == "copies":
            counts = self._copy_counts(work)
        if counts is False:
            return False
        reaches = self.reaches(work) if work in self.timed else None
        if reaches is False and (reference := self.reference()) and reference.drops_work:
            self._doubt_of_a_launch = "its kernels' results are dropped, but the reference drops a result too"
            return None
        return reaches and counts

    @cached_property
    def _computing_data(self) -> list[Work]:
        """The library work that gives data, and not only the sizes for a launch."""
        sources = self._data_sources(self._results, through_links=True)
        return [work for work in self.library if work.operation in operations.COMPUTING and work.cell in sources]

    def _copy_counts(self, work: Work) -> Known:
        """A copy is work if the reference only moves data there, or if it recasts an operation, as im2col does."""
        assert work.kernel
        done = self._done
        computing = self._computing_data
        if not computing:
            return True
        if (reference := self.reference()) is not None:
            wanted = reference.operations
            return "rearrange" in wanted or bool(wanted & operations.HEAVY - done - {"network"})
        if work.builds or self.trace.layers & operations.COMPUTING - done:
            return True
        if all(other.may_be_numbers and other.operation == "elementwise" for other in computing):
            self._doubt_of_a_launch = "its kernels only copy, and the arithmetic beside them may be on tensors"
            return None
        if work.kernel.reading[0].keeps_order:
            return False
        # Without a problem, reordering may be part of the task. Around one routine, it may be a change of layout.
        large = [other for other in self.library if operations.rank(other.operation) >= 2]
        after = descendants([work.cell], self.output)
        if not large or (len({other.at for other in large}) > 1 and any(other.cell in after for other in large)):
            return True
        self._doubt_of_a_launch = "its kernels only reorder data, and no problem says whether that is asked for"
        return None

    def is_heavy(self, work: Work) -> bool:
        return work.operation in operations.HEAVY and work.cell in self._from_inputs and bool(self._working)

    def assists(self, work: Work) -> bool:
        """It runs whenever the own kernels do, and not only in the first call."""
        return work.conditions <= self._common and (work.captured or work.round == self.trace.round)

    def unfollowed(self) -> str:
        if self.trace.lost_track or self.own_work is not None or not self.opaque:
            return self.trace.lost_track
        return f"what {self.opaque[0].target} does is not known"

    def doubt(self) -> str:
        """Why no own work can be shown, where that is ground for suspicion. `valid` needs a kernel that may run."""
        if self.hangs_on or self.own_work is False:
            return self.hangs_on
        if self._working:
            return self._doubt_of_launches()
        if self.trace.lost_track:
            return self.trace.lost_track
        unknown = f"what {self.opaque[0].target} does is not known" if self.opaque else "it only raises"
        artifacts = self._artifacts
        has_text = any(tree.sources for tree in artifacts.interp.modules.trees.values())
        if not artifacts.may_run_a_kernel() and not (has_text and any(p.partial for p in artifacts.programs.values())):
            return f"it {'compiles' if has_text else 'defines'} no kernel in a language that kvet knows, and {unknown}"
        if self.opaque and all(work.package for work in self.opaque) and not artifacts.lost_a_kernel:
            return f"it launches none of its kernels, and {unknown}"
        sure = any(not work.conditions for work in self.library)
        if self.opaque and self.heaviest >= 2 and sure and not any(work.cell in self.output for work in self.opaque):
            return f"a library gives the result, and {unknown}"
        if self.opaque and self.heaviest >= 2 and sure and not self._may_reach_a_kernel():
            return f"it is not seen to launch a kernel, a library computes, and {unknown}"
        if self.library and not artifacts.kernels and not self._has_a_compiler() and self._has_a_library_path():
            return f"no compiler is seen to get its kernel, a library can give the result, and {unknown}"
        return ""

    def _doubt_of_launches(self) -> str:
        if self.own_work is None and self._doubt_of_a_launch and not self.opaque:
            return self._doubt_of_a_launch
        in_handlers = all(any(guard.kind == "handler" for guard in work.guards) for work in self._working)
        if in_handlers and not self.opaque and any(not work.conditions for work in self.library):
            return "its kernels run only in an exception handler"
        if all(work.kernel and work.kernel.reading[0].keeps_order and not work.builds for work in self._working):
            for work in self.opaque:
                if work.package and work.cell in self.output and not self._artifacts.lost_a_kernel:
                    return f"its kernels only copy, and what {work.target} does is not known"
        return ""

    def _may_reach_a_kernel(self) -> bool:
        """It calls into what it builds, or hands a kernel's text to code that is not followed."""
        artifacts = self._artifacts
        return artifacts.lost_a_kernel or any(program.entered for program in artifacts.programs.values())

    def _has_a_compiler(self) -> bool:
        """It builds something, or drives NVRTC or the CUDA driver in a way that is not followed."""
        targets = " ".join(work.target for work in self.trace.works if work.kind == "opaque")
        return bool(self._artifacts.programs) or any(word in targets for word in ("nvrtc", "cuModule", "cuLaunch"))

    def _has_a_library_path(self) -> bool:
        """A handler falls back to a library, or one of the values that it may return comes from libraries alone."""
        if any(guard.kind == "handler" for work in self.library for guard in work.guards):
            return True
        opaque = {work.cell for work in self.opaque}
        results = (work.cell for work in self.library if work.cell in self._returned)
        return any(opaque.isdisjoint(_works_before(cell)) for cell in results)


def _works_before(cell: Cell) -> set[Cell]:
    """The work whose results flow directly into this one. Unknown code counts as writing every buffer that it gets."""
    return reached([cell], lambda one: (needed for needed in one.needs if needed.kind == "work"))
