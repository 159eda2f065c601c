"""What the problem's own model does, as far as a submission's verdict depends on it."""

from collections.abc import Sequence
from typing import NamedTuple

from validator.source.interpreter.flow import Cells, ancestors, descendants
from validator.source.interpreter.trace import Trace, Work

_CLAMPS = ("clamp", "clip", "min", "max", "relu", "hardtanh", "threshold", "where", "sign", "floor", "ceil", "round")
_FORGETS_VALUES = ("norm", "softmax", "reduce")
"""After one of these, a sum, a mean or a softmax can be the same for all inputs."""


class Reference(NamedTuple):
    operations: frozenset[str]
    drops_work: bool
    """It computes something that does not reach its output."""
    reads_inputs: bool
    """Its output depends on an input, by data flow."""
    may_cancel: bool
    """Its output may be constant all the same, as is the mean of a normalised tensor."""
    writes_inputs: bool

    @property
    def computes(self) -> bool:
        return bool(self.operations - {"", "rearrange"})


def describe(trace: Trace, inputs: Cells, outputs: Cells) -> Reference | None:
    """From the trace of one call. `None` if some of it could not be followed."""
    if any(work.kind == "opaque" for work in trace.works):
        return None
    output = ancestors(outputs)
    from_inputs = descendants(inputs, output)
    called = {target.rpartition(".")[2] for _, target in trace.calls}
    copies = "contiguous" in called or bool(called & {"permute", "transpose"} and called & {"reshape", "flatten"})
    computing = [work for work in trace.works if work.kind == "library"]
    return Reference(
        operations=frozenset(work.operation for work in trace.works) | ({"rearrange"} if copies else set()),
        drops_work=any(work.cell not in output and not work.may_be_numbers for work in computing),
        reads_inputs=not inputs.isdisjoint(output | ancestors(trace.escaped)),
        may_cancel=_may_cancel([work for work in computing if work.cell in from_inputs]),
        writes_inputs=any(cell.needs for cell in inputs),
    )


def _may_cancel(works: Sequence[Work]) -> bool:
    """Errs towards yes."""
    names = [work.target.rpartition(".")[2].lower() for work in works]
    forgetting = [index for index, work in enumerate(works) if work.operation in _FORGETS_VALUES]
    if forgetting and any(work.operation in (*_FORGETS_VALUES, "pool") for work in works[forgetting[0] + 1 :]):
        return True
    clamps = [index for index, name in enumerate(names) if name.startswith(_CLAMPS) and "pool" not in name]
    shifted = clamps and any(
        name.startswith(("sub", "neg", "abs", "sigmoid", "softmax")) for name in names[: clamps[-1]]
    )
    return len(clamps) > 1 or bool(shifted) or any(work.cancels for work in works)
