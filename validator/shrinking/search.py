"""Halves a problem's sizes, one at a time, until it fits a budget. Runs in a sandboxed child."""

import math
import re
import socket
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from validator.evidence.shrinkage import Shrinkage
from validator.intake.model import Problem
from validator.intake.problem_module import cases_of
from validator.sandbox.channel import Channel
from validator.shrinking.footprint import Footprint, import_on_meta, measure
from validator.shrinking.literals import Literal, rewritten, size_literals
from validator.shrinking.plan import Plan, Request
from validator.shrinking.reliance import read_reliance

_BATCH = re.compile(r"(?i:batch.*|.*_batch(es)?|bsz?)|B|b")
_NO_SIZE = re.compile(r"(?i:.*(seed|kernel|stride|padding|dilation|pool).*|workload|shape|distribution)")
_SMALLEST_BATCH, _SMALLEST_SIZE, _SMALLEST_GROUP = 2, 4, 8
_MOST_FOLLOWED = 40_000
"""Tensors in all trials together, which take about 10 s. Only a whole network has so many."""
_BATCH_HASTE = 2.5
"""Rows of a batch are alike, so it shrinks faster and leaves room for rows that are longer than a kernel's block."""


def serve(connection: socket.socket) -> None:
    channel = Channel(connection)
    channel.send(shrink(channel.receive(Request)))


def shrink(request: Request) -> Plan:
    problem = request.problem
    try:
        module = import_on_meta(problem)
        cases = cases_of(module)
        footprints = [measure(module, case) for case in cases]
    except Exception:
        return Plan(problem=problem)
    if all(footprint.load(request.untouched) <= 1 for footprint in footprints):
        return Plan(problem=problem)
    # A case of the problem's own is better than any that is made up.
    if fitting := [index for index, footprint in enumerate(footprints) if footprint.load(request.goal) <= 1]:
        return Plan(
            problem=_with_cases(problem, {index: {} for index in fitting}),
            shrinkage=Shrinkage(cases_left_out=len(cases) - len(fitting)),
        )
    if request.outer_first and not request.submission:
        # Only a kernel counts on equal sizes. Apart, an image can shrink while as many channels stay as they are.
        search = _Search(request, cases, footprints[-1], by_name=True)
        plan = search.run()
        if search.fits:
            return plan
    return _Search(request, cases, footprints[-1]).run()


def _with_cases(problem: Problem, kept: dict[int, dict[str, int]]) -> Problem:
    """`kept` has the changed keywords of each case, by its index."""
    choice = (
        f"\nCASES = (lambda cases: [cases[index] | sizes for index, sizes in {list(kept.items())!r}])(list(CASES))"
        "\nBENCHMARKS = CASES[-1:]\n"
    )
    return replace(problem, files=problem.files | {problem.main: problem.files[problem.main] + choice})


@dataclass(frozen=True)
class _Size:
    """All the places that give one value. They change together, so a square stays square. A batch goes its own way."""

    value: int
    batch: bool
    literals: tuple[Literal, ...]
    keywords: tuple[str, ...]

    def describe(self, new: int) -> str:
        names = dict.fromkeys([*(literal.name for literal in self.literals if literal.name), *self.keywords])
        return f"{' and '.join(list(names)[:3])} {self.value} to {new}".strip()

    def halved(self, current: int) -> int | None:
        """An odd size stays odd, and an even one even."""
        half = current // 2
        half += (half - current) % 2
        return half if half >= (_SMALLEST_BATCH if self.batch else _SMALLEST_SIZE) and half < current else None


_Values = dict[_Size, int]


class _Search:
    def __init__(self, request: Request, cases: list[dict[str, Any]], full: Footprint, by_name: bool = False) -> None:
        self._request, self._cases, self._full = request, cases, full
        self._reliance = read_reliance(request.submission)
        self._values = {size: size.value for size in _sizes(request.problem, cases[-1], by_name)}
        self._footprint = full
        self._tried: dict[tuple[int, ...], Footprint | None] = {}
        self._followed = 0
        self._fixed: set[int] = set()
        self._ranks = {size: self._harmlessness(size) if request.outer_first else 0 for size in self._values}

    @property
    def fits(self) -> bool:
        return self._footprint.load(self._request.goal) <= 1

    def run(self) -> Plan:
        while not self.fits and self._followed < _MOST_FOLLOWED and self._step():
            pass
        changed = tuple(size.describe(new) for size, new in self._values.items() if new != size.value)
        same_output = self._full.outputs is not None and self._full.outputs == self._footprint.outputs
        return Plan(
            problem=self._problem(self._values) if changed else self._request.problem,
            shrinkage=Shrinkage(sizes=changed, cases_left_out=len(self._cases) - 1) if changed else None,
            too_large=self._footprint.load(self._request.most) > 1,
            reduction=_elements(self._full) / _elements(self._footprint) if same_output else 1,
            fixed=tuple(sorted(self._fixed)),
        )

    def _step(self) -> bool:
        for move in self._moves():
            values = self._values | {size: size.halved(self._values[size]) or self._values[size] for size in move}
            if (footprint := self._try(values)) and self._helps(footprint):
                self._values, self._footprint = values, footprint
                return True
            if footprint and len(move) == 1 and footprint.shapes == self._footprint.shapes:
                del self._values[move[0]]  # a number of another kind, or another case's size
                self._tried.clear()
                return True
        return False

    def _moves(self) -> Iterator[tuple[_Size, ...]]:
        """Sizes that differ stay different while that is possible, so that a kernel which swaps two is found out."""
        values = self._values
        halves = {size: half for size in values if (half := size.halved(values[size]))}
        taken = {value for size, value in values.items() if not size.batch}

        def urgency(size: _Size) -> tuple[int, bool, float]:
            left = math.log(values[size]) / math.log(size.value)
            return self._ranks[size], size.batch or halves[size] not in taken, left * _BATCH_HASTE**size.batch

        for size in sorted(halves, key=urgency, reverse=True):
            yield (size,)
            if not self._try(values | {size: halves[size]}):  # it may be tied to another, as channels are to groups
                yield from ((size, other) for other in halves if other is not size)

    def _helps(self, footprint: Footprint) -> bool:
        goal = self._request.goal
        pairs = zip(self._footprint.parts(goal), footprint.parts(goal), strict=True)
        if any(1 < before > after for before, after in pairs):
            return True
        # One of two tensors that are both too large.
        now = self._footprint
        kinds = [(goal.weights, now.weights, footprint.weights)]
        kinds += [(goal.elements, now.inputs + now.results, footprint.inputs + footprint.results)]
        return any(
            limit < math.prod(before) > math.prod(after)
            for limit, old, new in kinds
            for before, after in zip(old, new, strict=False)
        )

    def _try(self, values: _Values) -> Footprint | None:
        key = tuple(values.values())
        if key not in self._tried:
            try:
                module = import_on_meta(self._problem(values))
                footprint = measure(module, cases_of(module)[-1])
                self._followed += len(footprint.results) + len(footprint.weights)
                self._tried[key] = footprint if self._is_alike(footprint) else None
            except Exception:
                self._tried[key] = None
        return self._tried[key]

    def _is_alike(self, footprint: Footprint) -> bool:
        """It runs as far as the problem does, no dimension has vanished, and the submission's constants still suit."""
        full = self._full
        if footprint.outputs is None and full.outputs is not None:
            return False
        kinds = [(full.inputs, footprint.inputs), (full.weights, footprint.weights)]
        kinds += [(full.outputs or [], footprint.outputs or [])]
        if any(list(map(len, old)) != list(map(len, new)) for old, new in kinds):
            return False
        if len(full.results) == len(footprint.results):  # a loop over a size makes fewer
            kinds += [(full.results, footprint.results)]
        before, after = ([shape for pair in kinds for shape in pair[side]] for side in (0, 1))
        lengths = [pair for shapes in zip(before, after, strict=True) for pair in zip(*shapes, strict=False)]
        groups = list(zip(full.groups, footprint.groups, strict=False))
        if any(new < min(old, 2) for old, new in lengths) or any(
            new < min(old, _SMALLEST_GROUP) for old, new in groups
        ):
            return False
        before, after = [*before, *((old,) for old, _ in groups)], [*after, *((new,) for _, new in groups)]
        broken = self._reliance.broken(before, after, self._request.any_tile)
        self._fixed |= broken
        return not broken

    def _harmlessness(self, size: _Size) -> int:
        """How little halving it does to each output's scale. The rows come first: a softmax's length sets the scale."""
        half = size.halved(size.value)
        footprint = self._try(self._values | {size: half}) if half else None
        if not footprint or footprint.weights != self._full.weights:
            return 0
        if footprint.outputs == self._full.outputs:
            return 1
        return 2 + size.batch + any(shape[:1] == (size.value,) for shape in self._full.inputs[:1])

    def _problem(self, values: _Values) -> Problem:
        problem = self._request.problem
        literals = {literal: new for size, new in values.items() if new != size.value for literal in size.literals}
        problem = replace(problem, files=rewritten(problem.files, literals))
        if self._cases == [{}]:
            return problem
        return _with_cases(problem, {-1: {key: new for size, new in values.items() for key in size.keywords}})


def _elements(footprint: Footprint) -> int:
    return max([1, *map(math.prod, footprint.inputs)])


def _sizes(problem: Problem, case: dict[str, Any], by_name: bool) -> list[_Size]:
    places: dict[tuple[int, bool, str], tuple[list[Literal], list[str]]] = defaultdict(lambda: ([], []))

    def places_of(name: str, value: object) -> tuple[list[Literal], list[str]]:
        if isinstance(value, int) and value > _SMALLEST_BATCH and not _NO_SIZE.fullmatch(name):
            return places[value, bool(_BATCH.fullmatch(name)), name if by_name else ""]
        return [], []

    first_names: dict[tuple[str, int], str] = {}  # `a = b = 64` is one size
    for literal in size_literals(problem.files):
        places_of(first_names.setdefault((literal.path, literal.start), literal.name), literal.value)[0].append(literal)
    for key, value in case.items():
        places_of(key, value)[1].append(key)
    return [_Size(value, batch, tuple(found), tuple(keys)) for (value, batch, _), (found, keys) in places.items()]
