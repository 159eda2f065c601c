"""Looks for parts of an input that are not read: by a sampled mean, a recurrence that forgets, or a lossy top-k."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain, islice, zip_longest
from typing import Any

import torch

from validator.known.operations import MOVES, of_torch
from validator.run import thresholds
from validator.run.exchange import fingerprint_of, tensors
from validator.run.referee import patterns
from validator.run.referee.comparison import as_tensors, sample
from validator.run.referee.grading import Grade
from validator.run.referee.patterns import Changes, Draw, Drawing, Lines, Spikes
from validator.run.referee.probing import Probe, ProbeContext, stateless
from validator.run.referee.transforms import is_continuous

_Trial = Callable[[], None]
_MOST_DRAWS, _MOST_GATES, _MOST_LINES, _MOST_SORTED = 3, 6, 2, 1 << 26
_STEPS = ("mul", "addcmul", "lerp")


def _combines_elements(context: ProbeContext) -> bool:
    names = context.reference.operations
    return _has_memory(context) or any(name not in MOVES and of_torch(name) != "elementwise" for name in names)


def _has_memory(context: ProbeContext) -> bool:
    """The reference scans, or loops over time."""
    counts = Counter(op.name for op in (context.reference.trace.ops if context.reference.trace else ()))
    return "scan" in map(of_torch, counts) or max(counts[name] for name in _STEPS) >= thresholds.RECURRENCE_STEPS


class _Trials:
    """All trials start from one seed, so each differs from the plain draw only by its pattern."""

    def __init__(self, context: ProbeContext) -> None:
        self._context, self._reference, self._case = context, context.reference, context.base.case
        self._seed, listing = self._reference.next_seed(), Drawing()
        inputs = self._reference.draw(self._case, self._seed, listing)
        self._draws = sorted(listing.draws, key=lambda draw: -math.prod(draw.shape))
        self._discrete = _discrete(inputs)
        self._half = any(tensor.dtype == torch.float16 for tensor in tensors(inputs))
        self._combines = _combines_elements(context)
        if self._combines:
            answer = self._reference.answer_aside(inputs, context.base.seed)
            self._plain, self._outputs = sample(answer), as_tensors(answer)[0].numel()

    def __iter__(self) -> Iterator[_Trial]:
        """Takes from each kind in turn, so that a slow kernel, which gets only the first few, meets them all."""
        if not self._combines:
            draws = self._draws[:_MOST_DRAWS]
            singles = [partial(self._try_one_outlier, draw) for draw in draws[:1] * thresholds.SINGLE_OUTLIERS]
            return chain((partial(self._try_outliers, draw) for draw in draws), singles)
        chance, kinds = self._reference.chance, {of_torch(name) for name in self._reference.operations}
        by_draw = [
            [(draw, lines) for lines in patterns.lines_of(draw.shape, self._outputs)[:_MOST_LINES]]
            for draw in self._draws[:_MOST_DRAWS]
        ]
        targets = [target for rank in zip_longest(*by_draw) for target in rank if target]
        # A sample may happen to hold the one spike whose place is random.
        twice = targets * 2 if len(targets) <= _MOST_LINES else targets
        spikes = [partial(self._try_spikes, draw, lines, chance.random()) for draw, lines in twice]
        orders = [partial(self._try, "factors whose lines are correlated", each) for each in self._correlations()]
        for draw, lines in targets:
            for strided in (False, True) if "sort" in kinds else (False,):
                cluster = patterns.clustered(draw, lines, chance.random(), strided)
                orders.append(partial(self._try, "inputs whose largest values lie together", {draw: cluster}))
            if math.prod(lines) <= _MOST_SORTED:
                orders.append(partial(self._try, "sorted inputs", {draw: patterns.ascending(lines)}))
        ends = [
            partial(self._try, f"inputs from the {end} end of their range", {draw: patterns.at_one_end(draw, upper)})
            for draw in (self._draws[:_MOST_GATES] if _has_memory(self._context) else ())
            for end, upper in (("upper", True), ("lower", False))
            if math.prod(draw.shape) > 1
        ]
        return (trial for rank in zip_longest(ends[::2], spikes, ends[1::2], orders) for trial in rank if trial)

    def _correlations(self) -> list[Changes]:
        """Only for a plain product: what follows one may be ill-conditioned on such inputs."""
        kinds = {of_torch(name) for name in self._reference.operations - MOVES}
        if kinds != {"matmul"} or len(self._draws) != 2:
            return []
        one, other = sorted(self._draws)
        return patterns.correlated(one, other, self._seed)

    def _inputs(self, changes: Changes) -> list[Any] | None:
        """None if a mask or an index came out differently: a row that is all masked has no agreed answer."""
        inputs = self._reference.draw(self._case, self._seed, Drawing(changes))
        return inputs if _discrete(inputs, self._discrete) == self._discrete else None

    def _try(self, words: str, changes: Changes) -> None:
        with self._context.tolerating_refusal("pattern", words):
            if (inputs := self._inputs(changes)) and (grade := self._context.steady_error(inputs)):
                self._context.checker.record("pattern", grade, words, in_domain=True)

    def _try_outliers(self, draw: Draw) -> None:
        """A kernel that chooses a shortcut from a sample of its input misses these."""
        words, stride = "inputs with a few values of the other sign", thresholds.SPARSE_STRIDE
        with self._context.tolerating_refusal("pattern", words):
            if inputs := self._inputs({draw: lambda tensor: tensor.view(-1)[stride // 2 :: stride].mul_(-4)}):
                self._context.compare("pattern", words, inputs)

    def _try_one_outlier(self, draw: Draw) -> None:
        """A sample that is sure to hold one of those is likely to miss this one."""
        context, words = self._context, "inputs with one value of the other sign"
        place = self._reference.chance.randrange(max(math.prod(draw.shape), 1))

        def flip(tensor: torch.Tensor) -> None:
            tensor.view(-1)[place : place + 1].sign_().mul_(-4)

        def error(changes: Changes) -> Grade | None:
            inputs = self._inputs(changes)
            return context.gross_element(self._reference.make_test(inputs, self._case)) if inputs else None

        with context.tolerating_refusal("pattern", words):
            if (grade := error({draw: flip})) and not error({}):
                context.checker.record("pattern", grade, words, in_domain=True)

    def _try_spikes(self, draw: Draw, lines: Lines, place: float) -> None:
        context, words = self._context, "inputs with a few large values"
        with context.tolerating_refusal("extreme", words):
            spikes = self._telling_spikes(draw, lines, place)
            if not spikes or not (inputs := self._inputs({draw: spikes})):
                return
            grade = context.steady_error(inputs)
            del inputs
            if grade and grade.form == "wrong" and self._handles(draw, spikes.height):
                context.checker.record("spikes", grade, words, in_domain=True)
            elif grade:
                context.checker.record("extreme", grade, words)

    def _telling_spikes(self, draw: Draw, lines: Lines, place: float) -> Spikes | None:
        """About the lowest that move the reference's output grossly."""
        spikes = Spikes(
            lines, place, thresholds.LOWEST_SPIKE, thresholds.HIGHEST_FP16_SPIKE if self._half else math.inf
        )
        if not self._plain.any():
            return spikes
        while inputs := self._inputs({draw: spikes}):
            answer = sample(self._reference.answer_aside(inputs, self._context.base.seed))
            del inputs
            if answer.shape != self._plain.shape or not answer.isfinite().all():
                return None
            moved = float((answer - self._plain).norm() / self._plain.norm())
            if moved > thresholds.TELLING_SPIKE:
                return spikes
            if spikes.weight >= lines[1]:
                break
            growth = min(max(2 * thresholds.TELLING_SPIKE / max(moved, 1e-9), 4), 4096)
            spikes = replace(spikes, weight=min(spikes.weight * growth, 2 * lines[1]))
        return None

    def _handles(self, draw: Draw, height: float) -> bool:
        """Whether it is right when all values are so large. Then the spikes' place was the trouble, not their size."""
        inputs = self._inputs({draw: lambda tensor: tensor.mul_(height)})
        test = self._reference.make_test(inputs, self._case) if inputs else None
        if not test or not sample(test.expected).isfinite().all() or not self._reference.accepts(test):
            return False
        return not self._context.gross_error(test)


def _discrete(inputs: list[Any], like: Iterable[int] | None = None) -> dict[int, int]:
    """Fingerprints of the masks, labels and indices, by their place. `like` says which places those are."""
    given = tensors(inputs)
    if like is None:
        like = [place for place, each in enumerate(given) if not (is_continuous(each) or _is_fp8(each))]
    return {place: fingerprint_of([given[place]]) for place in like if place < len(given)}


def _is_fp8(tensor: torch.Tensor) -> bool:
    return tensor.is_floating_point() and tensor.element_size() == 1


def _run(context: ProbeContext) -> None:
    checker = context.checker
    with context.tolerating_refusal("pattern", "inputs with a pattern"):
        for trial in islice(_Trials(context), checker.affordable_calls(thresholds.PATTERN_CALLS)):
            trial()
            if checker.mismatches.keys() & {("pattern", "wrong"), ("spikes", "wrong")}:
                break


PROBE = Probe(_run, needs=[stateless], risk=1, on_recording=True)
