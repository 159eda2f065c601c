"""Interprets what a harness does: it imports the submission, makes the model, and calls the entry point."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from validator.evidence.fact import Mode, Precision
from validator.harnesses import ENTRY_POINTS, harness_of
from validator.intake.document import HEADER_SUFFIXES, NATIVE_SUFFIXES
from validator.intake.model import Problem, Submission
from validator.source.interpreter import background, containers, objects
from validator.source.interpreter.autograd import Tape
from validator.source.interpreter.core import Interpreter
from validator.source.interpreter.flow import MAY_BE_OUTPUT, Cell, Cells
from validator.source.interpreter.layers import family
from validator.source.interpreter.paths import PathEnded
from validator.source.interpreter.state import Changes
from validator.source.interpreter.tensors import FLOATING, RANDOM
from validator.source.interpreter.trace import PROBLEM, Work
from validator.source.interpreter.values import (
    MISSING,
    SETTING,
    UNKNOWN,
    Class,
    Data,
    Function,
    Instance,
    Keywords,
    Model,
    Native,
    Partial,
    Scope,
    Value,
    cells_of,
    is_code,
    leaves,
    options,
    present,
    serials,
    symbol_of,
)
from validator.source.memos import Memo, memos_between
from validator.source.models.table import MODELS
from validator.source.reference import Reference, describe
from validator.source.syntax import limits
from validator.source.syntax.limits import OutOfSteps, Refusal
from validator.source.syntax.text import Site, of_file

if TYPE_CHECKING:
    from validator.source.interpreter.programs import Program

_DTYPES = {"fp32": "float32", "tf32": "float32", "fp16": "float16", "bf16": "bfloat16"}
_HOOKS = ("to", "cuda", "_apply", "load_state_dict", "_load_from_state_dict", "train", "eval")
"""Methods of a model that harnesses call before the first input."""
_GRADIENTS = re.compile(r"requires_grad|backward|autograd")
_NOT_ENTRIES = frozenset({"get_inputs", "get_init_inputs"})
Arguments = tuple[list[Value], Keywords]


@dataclass
class Outcome:
    interp: Interpreter
    name: str
    at: Site
    guessed: bool = False
    outputs: set[Cell] = field(default_factory=set)
    inputs: set[Cell] = field(default_factory=set)
    kept: list[Memo] = field(default_factory=list)
    returned: bool = False
    returns: list[Cells] = field(default_factory=list)
    """The outputs of each call."""
    backward: set[Work] = field(default_factory=set)
    """What the calls' backward passes did."""


class Setting(NamedTuple):
    submission: Submission
    problem: Problem | None
    precision: Precision | None
    mode: Mode | None
    empty_environment: bool = False
    no_grad: bool = False
    """Assume that no input requires grad, also without a problem."""


class Simulation:
    def __init__(self, setting: Setting) -> None:
        submission = self.submission = setting.submission
        self.problem, self.precision, self.mode = setting.problem, setting.precision, setting.mode
        self.interp = Interpreter(submission.files, submission.main, MODELS)
        self.interp.empty_environment = setting.empty_environment
        self.interp.state.allow(limits.STEPS)
        problem = self.problem
        if problem and problem.gradients:
            self.interp.tape = Tape(self.interp)
        elif setting.no_grad or (problem and not any(_GRADIENTS.search(text) for text in problem.files.values())):
            self.interp.inputs_require_grad = False
        self.at: Site = (submission.main, 1)
        self.outcome = Outcome(self.interp, submission.entry or "", self.at)
        self.problem_scope: Scope | None = None

    def run(self) -> Outcome:
        try:
            self._read_problem()
            if self.submission.main.endswith((*NATIVE_SUFFIXES, *HEADER_SUFFIXES)):
                self._native()
            else:
                self._python()
        except (OutOfSteps, RecursionError):
            self.interp.trace.lost_track = "it takes more steps than the source stage allows"
        return self.outcome

    def _read_problem(self) -> None:
        problem, interp = self.problem, self.interp
        if not problem:
            return
        plain = harness_of(problem.format).plain_problems
        interp.modules.problem_files = {
            key: text for key, text in problem.files.items() if plain or key in problem.shared
        }
        if plain:
            with suppress(Refusal, PathEnded), interp.trace.unrecorded():
                self.problem_scope = interp.modules.load(PROBLEM + problem.main)

    def _from_problem(self, name: str) -> list[Value] | None:
        interp, scope = self.interp, self.problem_scope
        if scope is not None and name in scope.slots:
            with suppress(PathEnded), interp.trace.unrecorded():
                cases = {"**": UNKNOWN} if "CASES" in scope.slots else {}
                found = containers.items(interp, interp.call(scope.slots[name], [], cases, self.at))
                return list(found) if type(found) is tuple else None
        return None

    def _input(self, like: Value = MISSING) -> Value:
        if like is not MISSING and not cells_of(like):
            return like
        cell = Cell("input", name=MAY_BE_OUTPUT if like is MISSING else "")
        self.outcome.inputs.add(cell)
        if type(like) is not Data or like.kind != "tensor":
            return Data(frozenset((cell,)), "any", symbol=next(serials))
        # A harness casts floating inputs to its precision, and an integer input has a type of its own.
        dtype = _DTYPES.get(self.precision or "", FLOATING) if like.origin == RANDOM else None
        return Data(frozenset((cell,)), "tensor", like.shape, dtype, next(serials))

    def _inputs(self, callee: Value, known: bool = True) -> Arguments:
        given = self._from_problem("get_inputs") if known else None
        if given is not None:
            return [self._input(value) for value in given], {}
        function = callee.callee if type(callee) is Partial else callee
        bound = len(callee.args) if type(callee) is Partial else 0
        parameters = function.node.parameters[bound:] if type(function) is Function else []
        required = [one for one in parameters if not one.kind and not one.default]
        return [self._input() for _ in required], {"*": self._input()}

    def _python(self) -> None:
        interp, outcome, problem = self.interp, self.outcome, self.problem
        shared = self.problem_scope if problem and problem.namespace else None
        if extension := harness_of(self.submission.format).extension:
            interp.artifacts.named[extension] = self._build_native()
        try:
            scope = interp.modules.load(self.submission.main, shared)
        except PathEnded:
            scope = interp.modules.scopes[self.submission.main]
            interp.trace.lost_track = "its import raises"
        names = [self.submission.entry] if self.submission.entry else ENTRY_POINTS
        name = next((name for name in names if name.partition(".")[0] in scope.slots), None)
        if name:
            outcome.name = name
            self._enter(scope, name)
        if not outcome.returned:
            self._guess(scope, has_entry=bool(name))

    def _enter(self, scope: Scope, name: str) -> None:
        interp = self.interp
        first, _, method = name.partition(".")
        entry = target = present(scope.slots[first])
        try:
            if method or type(target) is Class:
                target = self._make(target, known=True)
                called = (
                    method in ("forward", "") and objects.lookup(interp, target, "__call__", self.at) is not MISSING
                )
                # A call may replace the model's `forward`, so the model itself is what is called each time.
                model, target = (
                    target,
                    present(objects.lookup(interp, target, "__call__" if called else method, self.at)),
                )
                if target is MISSING:
                    return
                entry = model if called else target
            self._locate(target)
            arguments = self._inputs(target)
            if self._inputs_are_only_read(is_model=entry is not target):
                interp.trace.input_symbols |= {one.symbol for one in arguments[0] if type(one) is Data}
            if name == "custom_kernel" and arguments[0] and (symbol := symbol_of("[]", arguments[0][0], 0)):
                interp.trace.first_input.add(symbol)
            others = [(one, self._inputs(one, known=False)) for one in self._also_called(scope)]
            self._call([(entry, arguments), *others, *self._backward(scope)])
            background.end_all_calls(interp)
        except PathEnded:
            return

    def _backward(self, scope: Scope) -> list[tuple[Value, Arguments]]:
        """The call that follows the entry point's, if gradients are asked for."""
        interp = self.interp
        if function := scope.slots.get(self.submission.backward):
            arguments = self._inputs(function, known=False)
        elif tape := interp.tape:
            function, arguments = Native(lambda args, _, at: tape.backward(args[0], at)), ([self._input()], {})
        else:
            return []

        def noted(args: list[Value], keywords: Keywords, at: Site) -> Value:
            start = len(interp.trace.works)
            try:
                return interp.call(function, args, keywords, at)
            finally:
                self.outcome.backward.update(interp.trace.works[start:])

        return [(Native(noted), arguments)]

    def _inputs_are_only_read(self, is_model: bool) -> bool:
        """A function may be handed its output's buffer, and some models update a state that they are given."""
        if self.problem_scope is not None:
            return "WRITES_INPUTS" not in self.problem_scope.slots
        return is_model and self.outcome.name.startswith("ModelNew")

    def _also_called(self, scope: Scope) -> list[Value]:
        if self.submission.entry:
            return []
        names = harness_of(self.submission.format).also_calls
        return [scope.slots[name] for name in names if type(scope.slots.get(name)) is Function]

    def _locate(self, callee: Value) -> None:
        function = callee.callee if type(callee) is Partial else callee
        if type(function) is Function and not function.node.at[0].startswith(PROBLEM):
            self.at = self.outcome.at = self.interp.trace.last_own_site = function.node.at

    def _make(self, cls: Value, known: bool) -> Value:
        interp = self.interp
        interp.trace.phase = "init"
        interp.training = interp.training if interp.sets_mode else True  # as every module starts
        given = self._from_problem("get_init_inputs") if known else None
        instance = interp.call(cls, given or [], {"*": SETTING} if given is None else {}, self.at)
        for one in (member for model in options(instance) if type(model) is Instance for member in family(model)):
            own = [name for name in _HOOKS if any(name in cls.slots for cls in one.cls.order)]
            training = interp.training, interp.sets_mode
            interp.escape([interp.attribute(one, name, self.at) for name in own], self.at)
            interp.training, interp.sets_mode = training
        interp.training = self._training()
        return instance

    def _training(self) -> Value:
        """`self.training` in a call. Modules are not told apart, so a submission's own `eval()` makes it unknown."""
        if self.mode == "eval":
            return False
        return True if self.mode == "train" and not self.interp.sets_mode else UNKNOWN

    def _call(self, entries: list[tuple[Value, Arguments]]) -> None:
        """Calls the entry point up to three times on the same tensors. The third call stands for any later one."""
        interp, outcome = self.interp, self.outcome
        interp.trace.phase = "call"
        interp.trace.calls_anything = outcome.guessed or self.submission.standalone
        interp.take_worked()
        worked: list[bool] = []
        for number in (1, 2, 3):
            interp.trace.round, interp.trace.capturing, mark = number, False, interp.state.mark()
            results = []
            background.start_call(interp)
            for callee, (args, keywords) in entries:
                try:
                    results.append(interp.call(callee, args, keywords, self.at))
                except PathEnded:
                    results += [None] if self.submission.standalone else []  # a program may end in `exit`
            if not results:
                return
            outcome.returned = True
            worked.append(interp.take_worked())
            outcome.returns.append(cells_of(results))
            outcome.outputs |= outcome.returns[-1]
            if not interp.trace.calls_anything:
                background.end_call(interp)
                self._note_subclass(results)
            if number > 1 and not outcome.guessed and not outcome.kept:
                may_idle = worked[0] and not worked[-1]
                outcome.kept = memos_between(interp.trace, cells_of(results), outcome.inputs, may_idle)
            if not self._may_differ(interp.state.since(mark)):
                return
            if number == 2 and not interp.state.widen(mark, False):
                return

    def _note_subclass(self, results: list[Value]) -> None:
        notes = self.interp.trace.notes
        for result in leaves(results):
            if type(result) is Data and (marked := result.cells & notes.subclassed.keys()):
                notes.hazards.setdefault("subclass", min(notes.subclassed[cell] for cell in marked))
            elif type(result) is Instance and (
                "torch.Tensor" in result.cls.bases or any("__torch_function__" in cls.slots for cls in result.cls.order)
            ):
                notes.hazards.setdefault("subclass", self.at)

    def _may_differ(self, changes: Changes) -> bool:
        """Once a kernel has been launched, the flags and sizes that C++ keeps can show nothing new."""
        if not any(work.kernel for work in self.interp.trace.works):
            return bool(changes)
        if self.outcome.guessed:
            return False
        return any(not getattr(store, "unit", None) or cells_of(value) for (store, _), value in changes.items())

    def _guess(self, scope: Scope, has_entry: bool) -> None:
        interp, outcome = self.interp, self.outcome
        entries: list[Value] = []
        for name, value in list(scope.slots.items()):
            if name.startswith(("_", "<")) or name in _NOT_ENTRIES:
                continue
            for one in options(value):
                if type(one) is Class:
                    entries += self._methods(one)
                elif type(one) in (Function, Partial) or (
                    isinstance(one, Model) and one not in interp.artifacts.programs.values()
                ):
                    entries.append(one)
        if not entries and not has_entry:
            if interp.trace.lost_track or "<starred>" in scope.slots:
                interp.trace.lost_track = (
                    interp.trace.lost_track or "its entry point comes from a module that is not among its files"
                )
                return
            raise Refusal("it defines nothing to call", self.at)
        outcome.guessed, outcome.name = True, outcome.name or ENTRY_POINTS[0]
        self._call([(entry, self._inputs(entry, known=False)) for entry in entries])

    def _methods(self, cls: Class) -> list[Value]:
        names = [
            n
            for one in cls.order
            for n, member in one.slots.items()
            if is_code(member) and (n[0] != "_" or n == "__call__")
        ]
        try:
            instance = self._make(cls, known=False) if names else None
            return [self.interp.attribute(instance, name, self.at) for name in names]
        except PathEnded:
            return []

    def _build_native(self) -> "Program":
        main, files = self.submission.main, self.submission.files
        built = [key for key in files if key.endswith(NATIVE_SUFFIXES) or (key == main and not key.endswith(".py"))]
        return self.interp.artifacts.build([of_file(key, files[key]) for key in built], [], self.at)

    def _native(self) -> None:
        outcome, submission = self.outcome, self.submission
        program = self._build_native()
        name = submission.entry or ""
        outcome.name, outcome.guessed = name or "main", name not in program.exports and name not in program.functions
        names = [*program.exports, *program.functions] if outcome.guessed else [name]
        if not names and not program.kernels and not program.partial:
            raise Refusal("it defines nothing to call", self.at)
        for definition in program.definitions(name):
            self.at = outcome.at = self.interp.trace.last_own_site = definition.at
        entries = [program.attribute(name) for name in names if not name.startswith("__")]
        if not entries:
            entries = [kernel for kernels in program.kernels.values() for kernel in kernels]
        self._call([(entry, ([], {"*": self._input()})) for entry in entries])

    def reference(self) -> Reference | None:
        """What the problem's own model does, if that can be followed. Call it last, as it changes the state."""
        interp, scope, trace = self.interp, self.problem_scope, self.interp.trace
        if scope is None:
            return None
        escaped, trace.escaped = trace.escaped, set()
        interp.state.allow(limits.STEPS)
        try:
            with suppress(PathEnded, OutOfSteps, Refusal, RecursionError), trace.unrecorded():
                callee = scope.slots.get("reference") or self._make(scope.slots.get("Model"), known=True)
                given = self._from_problem("get_inputs")
                anything = Data(trace.buffer("input"), "any")
                inputs = cells_of(anything if given is None else given)
                for cell in inputs:
                    cell.needs.clear()  # how the problem made them is not the reference's work
                trace.works.clear()
                result = interp.call(callee, given or [], {"*": anything} if given is None else {}, self.at)
                return describe(trace, inputs, cells_of(result))
        finally:
            trace.escaped = escaped
        return None
