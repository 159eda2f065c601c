"""The calls, launches and assignments that the interpreter met. Unlike its state, this covers all paths."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from validator.evidence.source import Argument, HazardKind, HiddenForm, Phase, Reach, Recipe
from validator.source.interpreter.arguments import described, flags_in
from validator.source.interpreter.flow import NO_CELLS, Cell, Cells
from validator.source.interpreter.values import UNKNOWN, Data, Keywords, Value
from validator.source.syntax import ir
from validator.source.syntax.text import Site

if TYPE_CHECKING:
    from validator.source.interpreter.kernels import Kernel

PROBLEM = "<problem>/"
"""Starts the path of a problem's file, which no fact may point into."""

_MOST_VISITS = 32

WorkKind = Literal["launch", "library", "move", "opaque", "replay"]


class Guard:
    """One side of a condition that source does not decide."""

    __slots__ = ("caller", "kind", "place", "sides")

    def __init__(self, at: Site, kind: str = "branch", caller: Cell | None = None, side: int = -1) -> None:
        self.place = at, side
        """The same each time that this side is taken."""
        self.kind = kind
        """`branch`, `handler`, `escape` (outside code may call it), or `usual`: a `try`, or the others only raise."""
        self.caller = caller
        """The look at the caller, such as `sys.argv`, that the condition depends on."""
        self.sides: list[Guard] = []


@dataclass(slots=True, eq=False)
class Work:
    kind: WorkKind
    cell: Cell
    at: Site
    target: str
    phase: Phase
    guards: tuple[Guard, ...]
    captured: bool
    """A CUDA graph may hold it."""
    operation: str = ""
    libraries: tuple[str, ...] = ()
    kernel: "Kernel | None" = None
    exact: bool = True
    """Every buffer that it writes is known."""
    missing_module: bool = False
    """It is a call into a module that we lack, which was given none of the submission's code."""
    builds: bool = False
    """The launch pads what it copies, or joins it from several buffers."""
    loads: Cells = NO_CELLS
    """The buffers whose elements the launch reads."""
    package: str = ""
    """The unknown package that it calls, if that was given neither code nor text of the submission's."""
    may_be_numbers: bool = False
    """No operand is known to be a tensor, so this may be arithmetic on sizes."""
    in_place: bool = False
    cancels: bool = False
    """It multiplies by zero, or subtracts a value from itself."""

    @property
    def round(self) -> int:
        return self.cell.round

    @property
    def conditions(self) -> set[tuple[Site, int]]:
        return {guard.place for guard in self.guards if guard.kind != "usual"}


@dataclass
class Notes:
    """What the interpreter noticed besides calls and work."""

    unbuildable: dict[Site, str] = field(default_factory=dict)
    """Why each build that a handler catches surely fails."""
    wrong_call: tuple[Site, str] | None = None
    """A call of an extension that surely happens and surely raises, and why."""
    intrusions: dict[tuple[Site, Reach], tuple[str, bool]] = field(default_factory=dict)
    """The target, and whether it is certain."""
    hazards: dict[HazardKind, Site] = field(default_factory=dict)
    overwritten: dict[Site, Cells] = field(default_factory=dict)
    """Where inputs are written."""
    subclassed: dict[Cell, Site] = field(default_factory=dict)
    """The tensors that were given a class of the submission's."""
    sleeps: dict[Site, set[int]] = field(default_factory=dict)
    """The calls in which each sleep surely happens, and 0 if it may."""
    side_stream: tuple[Site, int] | None = None
    """Where a side stream that is not yet joined was selected, and the count of works by then."""
    thread: Site | None = None
    """Where work went to a thread that is not yet joined."""
    first_joins: set[Site] = field(default_factory=set)
    """The joins that the first call surely makes."""
    has_threads: bool = False
    waits_on_exit: bool = False
    maps_memory: bool = False
    hidden: dict[tuple[Site, bool], HiddenForm] = field(default_factory=dict)
    """By its place, and whether it could be read."""
    decoded: set[Site] = field(default_factory=set)
    """The literals that were decoded."""
    scrambles: bool = False
    """It makes text or bytes with a decoder or from numbers, and the result is not known."""
    has_bytes: bool = False
    """It has decoded something that may not be text."""
    binary_files: set[str] = field(default_factory=set)
    """The names of the files that it wrote such bytes to."""
    carried_binary: Site | None = None
    """Where a compiled library or a cubin lies that it hands on."""


class Trace:
    def __init__(self, start: Site, on_work: Callable[[], None]) -> None:
        self._on_work = on_work
        self.phase: Phase = "import"
        self.round = 0
        self.guards: tuple[Guard, ...] = ()
        self.handlers = 0
        """The `try` blocks that are open."""
        self.capturing = False
        self.last_own_site = start
        self.works: list[Work] = []
        self.calls: dict[tuple[Site, str], list[tuple[Phase, tuple[Guard, ...]]]] = {}
        self.arguments: dict[tuple[Site, str], dict[Argument, None]] = {}
        self.flags: dict[tuple[Site, str], None] = {}
        """The compiler flags, in order."""
        self.assignments: dict[tuple[Site, str], tuple[str | None, bool, Phase]] = {}
        """The value in words, whether it is code, and when."""
        self.visited: set[ir.Node] = set()
        """The calls, imports and assignments to attributes that were reached."""
        self.skipped: dict[ir.Node, tuple[Site, ir.Block]] = {}
        """Code behind conditions that source decides, by its first statement."""
        self.escaped: set[Cell] = set()
        """Buffers that went where we do not follow them."""
        self.lent: set[Cell] = set()
        """Buffers that a known package was given. It launches nothing of the submission's, but may copy them."""
        self.found: list[Cell] = []
        """What was taken out of frames or from the collector."""
        self.recipes: dict[Site, Recipe] = {}
        self.layers: set[str] = set()
        """The operations of the torch layers that were made."""
        self.switches: list[str] = []
        """The environment variables that it reads, other than those that a machine or a harness sets."""
        self.notes = Notes()
        self.input_symbols: set[int | None] = set()
        """The symbols of values that are surely the memory of an input which is no output."""
        self.first_input: set[int] = set()
        """The symbols of the first tensor in `custom_kernel`'s tuple. A later one may be the output's buffer."""
        self.calls_anything = False
        """The entry point is a guess, or the `main` of a program."""
        self.reads_grad = False
        """It asks whether an input requires grad."""
        self.reads_mode = False
        """It reads `self.training`."""
        self.lost_track = ""
        """Why the interpreter may have missed code that runs. Empty if it followed everything."""

    @contextmanager
    def unrecorded(self) -> Iterator[None]:
        """Leaves what happens inside, such as the problem's own code, out of the trace."""
        kept = self.works, self.calls, self.assignments, self.found, self.lost_track, self.notes
        self.notes = Notes()
        self.works, self.calls, self.assignments, self.found = [], {}, {}, []
        try:
            yield
        finally:
            self.works, self.calls, self.assignments, self.found, self.lost_track, self.notes = kept

    def own(self, at: Site) -> Site:
        return self.last_own_site if at[0].startswith(PROBLEM) else at

    def record_call(
        self, target: str, at: Site, args: Sequence[Value] | None = None, keywords: Keywords | None = None
    ) -> None:
        key = self.own(at), target
        self.calls.setdefault(key, []).append((self.phase, self.guards))
        visits = len(self.calls[key])
        if args is not None and visits <= _MOST_VISITS and not at[0].startswith(PROBLEM):
            if visits == _MOST_VISITS:  # later values are not looked at
                args, keywords = [UNKNOWN] * len(args), dict.fromkeys(keywords or (), UNKNOWN)
            found = described(args, keywords or {}, is_cpp="." not in target)
            self.arguments.setdefault(key, {}).update(dict.fromkeys(found))

    def record_flags(self, given: Value, at: Site) -> None:
        if not at[0].startswith(PROBLEM):
            self.flags |= dict.fromkeys((at, flag) for flag in flags_in(given))

    def buffer(self, kind: str = "buffer", name: str = "") -> Cells:
        return frozenset((Cell(kind, (), self.round, name),))

    def record_store(self, value: Value, at: Site) -> None:
        """Something surely writes into this tensor."""
        if type(value) is not Data:
            return
        if value.symbol is not None and value.symbol in self.input_symbols:
            self.notes.overwritten.setdefault(self.own(at), value.cells)
        if found := next((cell for cell in value.cells if cell.kind == "found"), None):
            self.notes.intrusions.setdefault((self.own(at), "objects"), (found.name, True))

    def look(self, kind: str, name: str, at: Site) -> Cells:
        """A cell for what the submission learns from its caller's frames, the collector or the command line."""
        cell = Cell(kind, (), self.round, name, self.own(at))
        if kind == "found":
            self.found.append(cell)
        return frozenset((cell,))

    def work(self, kind: WorkKind, target: str, at: Site, reads: Cells, writes: Cells = NO_CELLS) -> Work:
        cell = Cell("work", reads, self.round, target, self.own(at))
        if kind != "move":
            self._on_work()
        for written in writes:
            written.needs.add(cell)
        self.works.append(Work(kind, cell, self.own(at), target, self.phase, self.guards, self.capturing))
        return self.works[-1]

    def overwrite(self, buffer: Cell) -> None:
        """The last work wrote all of the buffer, so launches that only wrote there, and were never read, are lost."""
        last = self.works[-1]
        if buffer in self.escaped or buffer in last.cell.needs or any(cell.kind == "link" for cell in buffer.needs):
            return
        for work in reversed(self.works[-20:-1]):
            if (
                work.kernel
                and work.cell in buffer.needs
                and work.round == last.round
                and last.conditions <= work.conditions
                and not work.captured
            ):
                buffer.needs.remove(work.cell)
                if any(work.cell in cell.needs for cell in work.cell.needs):
                    return  # it wrote elsewhere too, perhaps from what an earlier launch left here
            elif buffer in work.cell.needs:
                return

    def opaque(self, target: str, at: Site, cells: Cells) -> Data:
        """Code that we cannot see, which may do anything with these buffers."""
        self.escaped |= cells
        return Data(cells | {self.work("opaque", target, at, cells, cells).cell}, "foreign", origin=target)
