"""Has own kernels that share memory launched under `compute-sanitizer`, in a second process on the same GPU memory."""

import re
import struct
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from math import prod
from time import monotonic

import torch
from cuda.bindings import driver as cuda
from msgspec.structs import replace

from validator.evidence.run import Race, RaceCheck
from validator.run import thresholds
from validator.run.driver import checked
from validator.run.messages import CheckRaces
from validator.run.prover.addresses import Mapping
from validator.run.prover.assembly import disassemble, few_blocks, has_other_barriers
from validator.run.prover.binaries import Binary
from validator.run.prover.hazards import worst_hazard
from validator.run.prover.program import Program
from validator.run.prover.sanitizer import Sanitizer
from validator.run.race_tools import NOT_INSTALLED
from validator.run.recording import Launch, Recording, Spans, pointers
from validator.run.referee.authorship import shorten
from validator.sandbox.channel import Closed

_KINDS = {
    "RAW": "reads what another writes",
    "WAR": "overwrites what another reads",
    "WAW": "overwrites another's write",
}
_TOO_LONG = "compute-sanitizer took too long"
_LINE = re.compile(r" in (?:.*/)?([^/:]+):(\d+)$")


def launches_that_share(recording: Recording, binaries: Sequence[Binary], program: Program) -> dict[int, Launch]:
    """The first launch, by its step, of each built kernel whose warps share memory. Triton places its own barriers."""
    first: dict[int, int] = {}
    for place, step in enumerate(recording.steps):
        if isinstance(step, Launch) and prod(step.block) > 32:
            module = recording.kernels[step.kernel].module
            by_triton = (source := recording.modules[module].source) and source.compiler == "triton"
            if binaries[module].built and not by_triton and (step.shared or program.static_shared(step.kernel)):
                first.setdefault(step.kernel, place)
    return {place: step for place in first.values() if isinstance(step := recording.steps[place], Launch)}


def with_smaller_sizes(launch: Launch, memory: Spans) -> Launch:
    """Cuts each large integer parameter, so that loops go round only a few times. Its remainder stays."""
    data, size = bytearray(launch.parameters), max(thresholds.SHORTENED_SIZE, 2 * max(launch.block))
    addresses = {at + half for at, word in pointers(launch.parameters) if memory.holds(word) for half in (0, 4)}
    for offset in set(range(0, len(data) - 3, 4)) - addresses:
        (value,) = struct.unpack_from("i", data, offset)
        if 4 * size <= value < 1 << 27:  # as a float, that would be under 1e-33
            struct.pack_into("i", data, offset, size + value % size)
    return replace(launch, parameters=bytes(data))


class RaceChecker:
    def __init__(
        self,
        sanitizer: Sanitizer | None,
        recording: Recording,
        binaries: Sequence[Binary],
        launches: dict[int, Launch],
        names: Sequence[str],
        locate: Callable[[str, int], tuple[str, int] | None],
    ) -> None:
        """`locate` gives the submission's line for a line of a file that the compiler saw."""
        self._sanitizer, self._recording, self._launches, self._locate = sanitizer, recording, launches, locate
        self._names = list(map(shorten, names))
        modules = {recording.kernels[step.kernel].module for step in launches.values()}
        self._images = tuple(binary.image if place in modules else b"" for place, binary in enumerate(binaries))
        kernels, pool = (
            {step.kernel: recording.kernels[step.kernel] for step in launches.values()},
            ThreadPoolExecutor(4),
        )
        self._assembly = {
            place: pool.submit(disassemble, recording.modules[kernel.module].cubin, kernel.symbol)
            for place, kernel in kernels.items()
            if sanitizer
        }

    def check(
        self, program: Program, memory: Sequence[Mapping], request: CheckRaces, restore: Callable[[], None]
    ) -> list[Race | RaceCheck]:
        """A long launch is first tried with smaller sizes. That can clear it, and only the real one can convict it."""
        own = {place: step for place, step in self._launches.items() if step.kernel in request.kernels}
        # The tool's report tells kernels apart only by name, so a template is checked in its first instance.
        first = {self._names[step.kernel]: place for place, step in reversed(own.items())}
        real = {place: own[place] for place in sorted(first.values())}
        if not real:
            return []
        if not (sanitizer := self._sanitizer):
            return [RaceCheck(complete=False, reason=NOT_INSTALLED)]
        patience_s = thresholds.RACE_CHECK_S
        short = {place: self._shortened(launch) for place, launch in real.items()} if request.is_long else real
        if short != real:
            races, reason = self._try(sanitizer, program, memory, short, patience_s)
            suspected = any(race.form == "between-warps" for race in races)
            if not suspected and (not reason or reason.startswith(_TOO_LONG)):
                return [RaceCheck(complete=not reason, reason=reason)]
            restore()
            sanitizer, patience_s = sanitizer.anew(), thresholds.SUSPECTED_RACE_S if suspected else patience_s
        races, reason = self._try(sanitizer, program, memory, real, patience_s)
        return [*races, RaceCheck(complete=not reason, reason=reason)]

    def _shortened(self, launch: Launch) -> Launch:
        if has_other_barriers(self._assembly[launch.kernel].result()):
            return launch
        return with_smaller_sizes(launch, Spans(self._recording.memory))

    def _try(
        self,
        sanitizer: Sanitizer,
        program: Program,
        memory: Sequence[Mapping],
        wanted: dict[int, Launch],
        patience_s: float,
    ) -> tuple[list[Race], str]:
        try:
            reason = self._launch_all(sanitizer, program, memory, wanted, patience_s)
        finally:
            reports = re.split(r"^=+ *\n", sanitizer.end(), flags=re.MULTILINE)
        return [race for step in wanted.values() if (race := self._race(step, reports))], reason

    def _race(self, launch: Launch, reports: Sequence[str]) -> Race | None:
        name = self._names[launch.kernel]
        its = "".join(filter(re.compile(rf"\b{re.escape(name)}[<(+]").search, reports))
        if not (hazard := worst_hazard(its, launch.block, self._assembly[launch.kernel].result())):
            return None
        (path, line), (_, other) = (
            ((found := _LINE.search(place)) and self._locate(found[1], int(found[2]))) or (None, None)
            for place in hazard.places
        )
        return Race(kernel=name, form=hazard.form, what=_KINDS[hazard.kind], path=path, line=line, other_line=other)

    def _launch_all(
        self,
        sanitizer: Sanitizer,
        program: Program,
        memory: Sequence[Mapping],
        wanted: dict[int, Launch],
        patience_s: float,
    ) -> str:
        """Runs the call, so that each launch meets the values that it really gets. Returns what stopped that."""
        doing, capability = "start", torch.cuda.get_device_capability()[0] * 10
        try:
            alone = tuple(replace(launch, after=()) for launch in wanted.values())
            sanitizer.load(replace(self._recording, modules=(), steps=alone), self._images, memory)
            deadline = monotonic() + patience_s
            for place, step in enumerate(self._recording.steps[: max(wanted) + 1]):
                if launch := wanted.get(place):
                    doing = f"run {self._names[launch.kernel]}"
                    if not (assembly := self._assembly[launch.kernel].result()):
                        return f"cuobjdump could not read {self._names[launch.kernel]}"
                    if not launch.is_cooperative:
                        launch = replace(
                            launch, grid=few_blocks(launch.grid, program.cluster(launch), assembly, capability)
                        )
                    checked(cuda.cuCtxSynchronize)
                    sanitizer.run(launch, program.read_variables(), deadline - monotonic())
                if place < max(wanted):
                    program.perform(step)
        except TimeoutError:
            return f"{_TOO_LONG} to {doing}"
        except Closed:
            lines = [line for line in sanitizer.end().splitlines() if line.strip("= ") and "SUMMARY" not in line]
            return f"compute-sanitizer could not {doing}: {''.join(lines[-1:]).strip('= ')[:160]}"
        return ""
