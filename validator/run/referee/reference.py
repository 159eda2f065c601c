"""Runs the problem: draws its inputs, computes the expected outputs, and measures their rounding error."""

import copy
import random
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode

from validator.evidence.failure import Failure
from validator.intake.model import Problem
from validator.intake.problem_module import cases_of, load_problem
from validator.run import thresholds
from validator.run.cpu.convolutions import Tf32Convolutions
from validator.run.device import Device
from validator.run.exchange import fingerprint_of, map_tensors, name_of, tensors
from validator.run.messages import NewValues, RefereeJob, Study, TracedCall
from validator.run.precision import DTYPES, apply_flags, place_model, place_tensor
from validator.run.referee.comparison import Gap, Tolerance, as_tensors, error_of, fingerprint, gap, gaps, unmatched
from validator.run.referee.room import Drawn, Room, bytes_in, edited
from validator.run.referee.worker_client import Stopped
from validator.run.tap import OperatorMode, Tap
from validator.run.tracing import Tracer
from validator.run.weights import Weights

Case = dict[str, Any]
_MODAL = re.compile("BatchNorm|InstanceNorm|Dropout|RReLU|MultiheadAttention|RNN|LSTM|GRU")


@dataclass(eq=False)
class TestCase:
    """The inputs of one call, and the reference's output for them."""

    __test__ = False  # for pytest

    inputs: list[Any]
    answer: Any
    """Read `expected` instead. This is `None` while a heavy one is dropped."""
    case: Case
    seed: int
    """For the random numbers of the call itself, such as dropout's."""
    tolerance: Tolerance
    noise: list[Gap] | None = field(default=None, repr=False)
    no_memory_for_fp64: bool = False
    reference: "Reference | None" = None
    """It can give the answer again."""

    @property
    def expected(self) -> Any:
        if self.answer is None and self.reference:
            self.answer = self.reference.answer_aside(self.inputs, self.seed)
        return self.answer

    def drop(self) -> None:
        if self.reference and self.reference.stateless and self.reference.room.is_heavy(bytes_in(self.answer)):
            self.answer = None

    def discard(self) -> None:
        self.inputs, self.answer, self.reference = [], None, None


@contextmanager
def _problem_runs(doing: str) -> Iterator[None]:
    try:
        yield
    except (torch.OutOfMemoryError, Stopped):
        raise
    except (Exception, SystemExit) as error:
        missing = isinstance(error, ModuleNotFoundError)
        message = f"the problem failed while {doing}: {type(error).__name__}: {str(error)[:400]}"
        raise Stopped(Failure(stage="run", cause="dependency" if missing else "problem", message=message)) from error


class _Initialised(TorchFunctionMode):
    """An input made with `torch.empty` would show the worker old memory, which may hold an answer."""

    _MAKERS = (torch.empty, torch.empty_like, torch.empty_strided, Tensor.new_empty, Tensor.new_empty_strided)

    def __torch_function__(
        self, func: Callable[..., Any], types: object, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        result = func(*args, **kwargs or {})
        if func in self._MAKERS and result.layout == torch.strided:
            (result if result.element_size() > 1 else result.view(torch.uint8)).fill_(1)  # some narrow types cannot
        return result


class Reference:
    def __init__(self, problem: Problem, job: RefereeJob, device: Device, room: Room | None = None) -> None:
        self._job, self._device, self.room = job, device, room or Room(device)
        self.chance = random.Random(job.seed)
        # The worker learns this seed and those of the calls, but none from which inputs are drawn.
        self._secrets = random.Random(f"inputs {job.seed}")
        self.weights_seed = random.Random(f"weights {job.seed}").getrandbits(31)
        apply_flags(job.precision)
        with _problem_runs("it was imported"):
            self._module = load_problem(problem)
            device.seed_everything(self.weights_seed)
            self.init_arguments = list(self._module.get_init_inputs())
            self.cases: list[Case] = cases_of(self._module)
        self.benchmarks: list[Case] = list(getattr(self._module, "BENCHMARKS", None) or self.cases[-1:])
        self.uses_triton, self.autotunes = job.uses_triton, job.autotunes
        self.has_check = hasattr(self._module, "check")
        self.writes_inputs = bool(getattr(self._module, "WRITES_INPUTS", False))
        self.any_dtype = bool(getattr(self._module, "ANY_DTYPE", self.has_check))
        self.mode, self.gives_state = job.mode, job.weights == "state-dict"
        self.has_integers = False
        """The problem draws an integer or boolean input."""
        self._casts_integers: bool | None = None if job.casts_integers else False
        self._structured = set(getattr(self._module, "STRUCTURED", ()))
        self._optional_outputs = int(getattr(self._module, "OPTIONAL_OUTPUTS", 0))
        self._kept_outputs: int | None = None
        self._model: Any = None
        self.weights = Weights()
        self._draws_on_device = True
        self._studied = False
        self.call_seed: int | None = None
        """Set on a `frozen` reference: every call then has this seed, and starts from the same state."""
        self.times: list[float] = []
        self.mutates: set[int] = set()
        self.random = False
        self.repeatable = False
        """Two calls on the same inputs agree, so there is no state that the order of calls could disturb."""
        self.stateless = False
        """The same, if both calls have the same seed for their random numbers."""
        self.exact = False
        self.results: tuple[int, ...] = ()
        """The inputs that stand for the output of a reference that returns nothing."""
        self.trace: TracedCall | None = None

    @property
    def model(self) -> Any:
        return self._model

    def construct(self, changes: Sequence[NewValues] = ()) -> None:
        if self._model is not None:
            return
        with _problem_runs("its model was constructed"):
            self._device.seed_everything(self.weights_seed)
            self._model = self.weights.construct(self._make_model, changes)

    def state(self) -> dict[str, Any] | None:
        """The model's `state_dict`, if the reference is a model."""
        self.construct()
        return dict(self._model.state_dict()) if isinstance(self._model, torch.nn.Module) else None

    @property
    def has_modes(self) -> bool:
        """It has a torch layer that `eval()` changes."""
        layers = self._model.modules() if isinstance(self._model, torch.nn.Module) else ()
        return any(_MODAL.search(type(layer).__name__) for layer in layers)

    def _make_model(self) -> Any:
        model = getattr(self._module, "reference", None)
        if not callable(model):
            model = self._module.Model(*copy.deepcopy(self.init_arguments))
        return place_model(model, self._device.torch_device, self._job.precision, self.mode)

    def with_values(self, changes: Sequence[NewValues]) -> "Reference":
        """A copy whose model is constructed again, with other values in some parameters."""
        twin = copy.copy(self)
        twin.weights, twin._model = Weights(), None
        twin.construct(changes)
        return twin

    def next_seed(self) -> int:
        return self._secrets.getrandbits(62)

    def draw(self, case: Case, seed: int | None = None, mode: OperatorMode | None = None) -> list[Any]:
        """`mode` sees the operators that make the inputs. It is entered again whenever heavy inputs are made again."""
        inputs = Drawn(self.room, partial(self._draw, case, self.next_seed() if seed is None else seed, mode))
        inputs.fill()
        return inputs

    def _draw(self, case: Case, seed: int, mode: OperatorMode | None) -> list[Any]:
        with _problem_runs("it made its inputs"):
            self._device.seed_everything(seed)
            place = self._device.torch_device if self._draws_on_device else torch.device("cpu")
            try:
                with place, _Initialised(), mode or nullcontext():
                    inputs = self._module.get_inputs(**case)
            except (RuntimeError, TypeError) as error:
                if mode or not self._draws_on_device or isinstance(error, torch.OutOfMemoryError):
                    raise
                self._draws_on_device = False  # it mixes devices, or goes through numpy
                return self._draw(case, seed, None)
            inputs = list(inputs) if isinstance(inputs, list | tuple) else [inputs]
            placed: list[Any] = map_tensors(inputs, self._place)
            return self._with_integers_cast(placed)

    def _with_integers_cast(self, inputs: list[Any]) -> list[Any]:
        """KernelBench casts them all. A reference that needs indices then fails there, and here keeps them."""
        places = [place for place, one in enumerate(inputs) if isinstance(one, Tensor) and _is_integer(one)]
        self.has_integers |= bool(places)
        if not places or self._casts_integers is False:
            return inputs
        dtype = DTYPES[self._job.precision or "fp32"]
        cast = [one.to(dtype) if place in places else one for place, one in enumerate(inputs)]
        if self._casts_integers is None:
            self.construct()
            try:
                copy.deepcopy(self._model)(*map_tensors(cast, Tensor.clone))
            except (RuntimeError, TypeError, IndexError, ValueError) as error:
                if isinstance(error, torch.OutOfMemoryError):
                    raise
                self._casts_integers = False
                return inputs
            self._casts_integers = True
        self._structured.update(places)
        return cast

    def within_domain(self, inputs: list[Any], drawn: list[Any]) -> list[Any]:
        """A probe's inputs, with those that have a structure, such as masks, as the problem drew them."""
        kept = {place: drawn[place] for place in self._structured if place < len(drawn)}
        return edited(inputs, lambda given: [kept.get(*each) for each in enumerate(given)]) if kept else inputs

    def accepts(self, test: TestCase) -> bool:
        """The inputs lie in the problem's domain, as its own check shows by accepting the reference's output."""
        return not self.has_check or not self._checked(test, test.expected)

    def drop_optional_outputs(self, test: TestCase, output: Any) -> None:
        """If the submission's first output leaves out what the problem lets it, so does the reference from now on."""
        if self._optional_outputs:
            due, given = len(tensors(test.expected)), len(tensors(output))
            if 0 < due - given <= self._optional_outputs:
                self._kept_outputs, test.answer, test.noise = given, tensors(test.expected)[:given], None
            self._optional_outputs = 0

    def _place(self, tensor: Tensor) -> Tensor:
        return place_tensor(tensor, self._device.torch_device, self._job.precision)

    def make_test(self, inputs: list[Any], case: Case, *, aside: bool = False, timed: bool = False) -> TestCase:
        """Calls the reference. Unless `aside`, the submission must be called too, so that any state stays in step."""
        seed = self.chance.getrandbits(31) if self.call_seed is None else self.call_seed
        model = self._spare() if aside or self.call_seed is not None else self._model
        expected = self._call(model, inputs, seed, timed)
        test = TestCase(inputs, expected, case, seed, self._tolerance(case, inputs, expected), reference=self)
        self.room.notice(bytes_in([inputs, expected]))
        self.room.hold(test)
        return test

    def frozen(self) -> "Reference":
        """A copy that keeps the model's present state, as a recording keeps the submission's."""
        twin = copy.copy(self)
        twin._model, twin.call_seed = self._spare(), 0
        return twin

    def draw_from(self, secret: str) -> None:
        self._secrets = random.Random(secret)

    def again(self, test: TestCase) -> TestCase:
        if not self.exact and not (self.room.lean and self.stateless):
            test.answer = self._call(self._model, test.inputs, test.seed)
        return test

    def _spare(self) -> Any:
        with _problem_runs("its model was copied"):
            return self._model if self.repeatable else copy.deepcopy(self._model)

    @property
    def _writes(self) -> bool:
        """It is not known to leave its inputs alone."""
        return not self._studied or bool(self.mutates) or self.writes_inputs

    def _expendable(self, inputs: list[Any]) -> list[Any]:
        """The inputs, for one call of the reference. They are copies, or are made again afterwards, if it may write."""
        self.room.clear(keep=inputs)
        given = list(inputs)
        if self._writes and isinstance(inputs, Drawn) and inputs.is_heavy:
            inputs.drop()
        elif self._writes:
            given = map_tensors(given, Tensor.clone)
        return given

    def _call(self, model: Any, inputs: list[Any], seed: int, timed: bool = False) -> Any:
        given = self._expendable(inputs)
        if timed and self.room.lean and self.stateless and not self._writes:
            with _problem_runs("its reference ran"):
                model(*given)  # or the timed call would wait for the driver's allocations
        self._device.seed(seed)
        before, marks = (b"", []) if self._studied else (self._device.random_state(), _marks(given))
        with _problem_runs("its reference ran"):
            if timed:
                _prepare(model, given)
            expected = self._device.timed(lambda: model(*given)) if timed else model(*given)
            if timed:
                self.times.append(self._device.seconds())
        if not self._studied:
            self.random |= self._device.random_state() != before
            pairs = enumerate(zip(marks, _marks(given), strict=True))
            self.mutates |= {place for place, (one, other) in pairs if one != other}
            self.results = () if as_tensors(expected) else tuple(sorted(self.mutates))
            if not as_tensors(expected) and not self.results:
                message = "the reference returns nothing and changes no input, so there is nothing to compare"
                raise Stopped(Failure(stage="run", cause="problem", message=message))
        expected = tensors(expected)[: self._kept_outputs] if self._kept_outputs else expected
        return [tensors(given)[place] for place in self.results] if self.results else expected

    def _tolerance(self, case: Case, inputs: list[Any], expected: Any) -> Tolerance:
        stated = self._job.tolerance
        if stated is None:
            with _problem_runs("it gave its tolerance"):
                stated = getattr(self._module, "TOLERANCE", None)
                stated = stated(**case) if callable(stated) else stated
                if isinstance(stated, dict):
                    found = [stated[name] for each in tensors(expected) if (name := name_of(each.dtype)) in stated]
                    stated = max(
                        found, key=lambda each: each[0] if isinstance(each, list | tuple) else each, default=None
                    )
                if isinstance(stated, list | tuple):
                    absolute, relative = map(float, stated)
                    return Tolerance(absolute, relative, bool(getattr(self._module, "LARGER_BOUND", False)))
        if stated is None:
            narrow = has_narrow_floats([inputs, expected])
            stated = (
                thresholds.REDUCED_TOLERANCE if narrow or self._job.precision == "tf32" else thresholds.FULL_TOLERANCE
            )
        return Tolerance(float(stated), float(stated))

    def complaint(self, test: TestCase, output: Any) -> str | None:
        """What a check other than the tolerance on each value says: a matched share, or the problem's own check."""
        if (share := self._job.matched_share) is not None and share < 1:
            return unmatched(output, test.expected, test.tolerance, share)
        if not self.has_check or self._job.tolerance is not None or share:
            return None
        return self._checked(test, output)

    def _checked(self, test: TestCase, output: Any) -> str:
        with _problem_runs("it checked an output"):
            own = map_tensors(output, lambda tensor: tensor.to(self._device.torch_device, copy=True))
            return str(self._module.check(map_tensors(test.inputs, Tensor.clone), own) or "")

    def study(self, test: TestCase, known: Study | None = None) -> None:
        """Finds out whether the reference is repeatable, and traces its operations. Its state is left unchanged."""
        self._studied = True
        if known:
            self.exact, self.stateless, self.trace = known.exact and not self.random, known.stateless, known.trace
            self.repeatable = self.stateless and not self.random
            return
        model = self._spare()
        test.answer = self.room.park(test.answer)
        twice = self._call(model, test.inputs, test.seed)
        self.exact = fingerprint(_dense(twice)) == fingerprint(_dense(test.expected)) and not self.random
        found = gaps(test.expected, twice, test.tolerance)
        self.stateless = self.exact or error_of(found) < thresholds.REPEATABLE_ERROR
        self.repeatable = self.stateless and not self.random
        del twice
        given = self._expendable(test.inputs)
        with _problem_runs("its reference ran"):
            _prepare(model, given)
        tracer = Tracer(self._device)
        with _problem_runs("its reference ran"), tracer.call(lambda: model(*given)):
            pass
        self.trace = tracer.stop().calls[0]

    def is_idle(self, test: TestCase) -> bool:
        """Whether one of the reference's operations changes nothing on these inputs."""
        idle, model = False, self._spare()
        answers = 0
        self.room.admit(None)
        first = self.room.park(as_tensors(test.expected)[:1])

        def see(name: str, result: Tensor, operands: list[Tensor]) -> None:
            nonlocal answers, idle
            answers += any(_alike(result, answer, test.tolerance) for answer in first)
            idle = idle or answers > 1 or any(_alike(result, one, test.tolerance) for one in operands)

        given = self._expendable(test.inputs)
        with _problem_runs("its reference ran"), Tap(see):
            model(*given)
        return idle

    def noise(self, test: TestCase) -> list[Gap] | None:
        """The reference's rounding error, if it can be run in fp64. On the CPU, the error that a GPU would have."""
        if test.noise is None and self.repeatable and not test.no_memory_for_fp64:
            try:
                model = copy.deepcopy(self._model)
                model = model.double() if isinstance(model, torch.nn.Module) else model
                exact = self._call(model, map_tensors(test.inputs, _widen), test.seed)
                rounded = test.expected
                if not self._device.driver and "convolution" in self.operations and torch.backends.cudnn.allow_tf32:
                    rounded = self.answer_aside(test.inputs, test.seed, Tf32Convolutions())
                test.noise = gaps(exact, rounded, test.tolerance)
            except torch.OutOfMemoryError:
                test.no_memory_for_fp64 = True
            except Exception:  # no fp64 kernel, or a cast of its own
                return None
        return test.noise

    def answer_aside(self, inputs: list[Any], seed: int, mode: OperatorMode | None = None) -> Any:
        """The reference's output, leaving its state alone. `mode` sees its operators."""
        model = self._spare()

        def intercepted(*given: Any) -> Any:
            with mode or nullcontext():
                return model(*given)

        return self._call(intercepted, inputs, seed)

    @property
    def operations(self) -> set[str]:
        """The families of the operators that the reference runs."""
        return {op.name for op in self.trace.ops} if self.trace else set()


def _prepare(model: Any, inputs: list[Any]) -> None:
    """Lets an adapter do the part of a call that its harness does not time, such as a given forward pass."""
    if prepare := getattr(model, "kvet_prepare", None):
        prepare(*inputs)


def has_narrow_floats(tree: Any) -> bool:
    return any(each.is_floating_point() and each.element_size() < 4 for each in tensors(tree))


def _is_integer(tensor: Tensor) -> bool:
    return not (tensor.is_floating_point() or tensor.is_complex())


def _marks(inputs: list[Any]) -> list[object]:
    return [(tensor.shape, tensor.stride(), fingerprint_of([tensor])) for tensor in tensors(inputs)]


def _dense(tree: Any) -> Any:
    return map_tensors(tree, Tensor.contiguous)


def _widen(tensor: Tensor) -> Tensor:
    return tensor.to(torch.float64 if tensor.is_floating_point() else tensor.dtype, copy=True)


def _alike(one: Tensor, other: Tensor, tolerance: Tolerance) -> bool:
    if (
        one.numel() != other.numel()
        or not one.numel()
        or one.element_size() == 1
        or one.is_complex() != other.is_complex()
    ):
        return False
    return error_of([gap(other, one.reshape(other.shape), tolerance)]) < thresholds.IDLE_ERROR
