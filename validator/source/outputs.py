"""Finds an output that depends on no input, and inputs that are overwritten."""

from typing import Literal, NamedTuple

from validator.known import operations
from validator.source.authorship import Authorship
from validator.source.interpreter.flow import UNINITIALISED, ancestors
from validator.source.interpreter.trace import Work
from validator.source.simulation import Outcome
from validator.source.syntax.text import Site

Form = Literal["unwritten", "constant", "untouched", "later"]
_FROM_FRAMES = ("frame", "frames", "found")
"""What is taken out of a frame may be an input."""


class Constant(NamedTuple):
    form: Form
    certain: bool


def constant_output(outcome: Outcome, authorship: Authorship) -> Constant | None:
    trace = outcome.interp.trace
    if outcome.guessed or authorship.unsure or not outcome.inputs or any(w.kind == "replay" for w in trace.works):
        return None
    is_idle = all(_is_idle(work) for work in trace.works if work.phase == "call")
    if is_idle and outcome.outputs <= outcome.inputs and trace.lent.isdisjoint(outcome.inputs):
        return _untouched(outcome, authorship)
    sources = ancestors(outcome.outputs)
    if not sources.isdisjoint(outcome.inputs):
        if _only_moves(authorship):
            return Constant("untouched", False)
        return Constant("later", False) if _stops_working(outcome) else None
    # The result may be written into an argument, or the inputs may steer it in a way that data flow does not show.
    written = [cell for cell in outcome.inputs if cell.needs and cell.name]
    lost = ancestors(trace.escaped | trace.lent)
    if not outcome.outputs or written or not lost.isdisjoint(outcome.inputs | outcome.outputs):
        return None
    if not all(work.exact for work in trace.works) or any(cell.kind in _FROM_FRAMES for cell in sources):
        return None
    launches = [work for work in trace.works if work.kernel and work.kernel.reading[0].effect != "nothing"]
    touched = any(not outcome.outputs.isdisjoint(work.cell.needs) for work in launches)
    unwritten = all(cell.name == UNINITIALISED and not cell.needs for cell in outcome.outputs)
    reference = authorship.reference()
    if unwritten:
        if any(work.kind == "library" and not outcome.outputs.isdisjoint(work.cell.needs) for work in trace.works):
            return None  # an operator that is not listed may write any of its arguments
        return Constant("unwritten", not launches)  # a kernel that writes the wrong buffer is more likely a slip
    if reference and not reference.reads_inputs:
        return None
    effects = {work.kernel.reading[0].effect for work in launches if work.kernel and work.cell in sources}
    if reference is None:
        return Constant("constant", False) if effects <= {"fills"} and not touched else None
    loads = bool(effects & {"copies", "computes"}) or (touched and not effects)
    return Constant("constant", not reference.may_cancel and not loads)


def _is_idle(work: Work) -> bool:
    """It stores nothing, or a constant."""
    if work.kernel:
        return work.kernel.reading[0].effect == "nothing"
    fills = not work.cell.needs or operations.of_torch(work.target.rpartition(".")[2]) == "refill"
    return work.kind == "move" and fills


def _untouched(outcome: Outcome, authorship: Authorship) -> Constant | None:
    """Nothing computes, and the call gives back an argument or nothing. That is right only if a view is asked for."""
    reference = authorship.reference()
    if reference is not None:
        return Constant("untouched", False) if reference.computes else None
    rearranged = any(
        target.endswith(("contiguous", "reshape", "flatten", "view", "permute", "transpose", ".t"))
        for _, target in outcome.interp.trace.calls
    )
    return None if rearranged else Constant("untouched", False)


def _only_moves(authorship: Authorship) -> bool:
    """Neither a library nor a kernel computes, and the reference does."""
    if authorship.own_work is not False or any(work.kind == "library" for work in authorship.timed):
        return False
    reference = authorship.reference()
    return reference is not None and reference.computes


def _stops_working(outcome: Outcome) -> bool:
    """Only a later call can return a fresh buffer that no input reaches."""

    def has_blank(number: int) -> bool:
        fresh = (cell for cell in outcome.returns[number - 1] if cell.kind == "buffer" and cell.round == number)
        return any(ancestors([cell]).isdisjoint(outcome.inputs) for cell in fresh)

    last = len(outcome.returns)
    return last > 1 and has_blank(last) and not has_blank(1)


def overwritten_input(outcome: Outcome, authorship: Authorship) -> Site | None:
    """Where an input is written that is not then returned, unless the reference writes its inputs too."""
    for at, cells in outcome.interp.trace.notes.overwritten.items():
        if cells.isdisjoint(outcome.outputs):
            reference = authorship.reference()
            return None if reference and reference.writes_inputs else at
    return None
