"""Notices CUDA graphs: their capture, and the calls that may replay them. The names are in `outside_names.toml`."""

from validator.source.interpreter.flow import NO_CELLS, Cells
from validator.source.interpreter.trace import Trace
from validator.source.outside_names import matches
from validator.source.syntax.text import Site


def on_call(trace: Trace, name: str, target: str, cells: Cells, at: Site) -> Cells:
    """For a call that has no model, and is given these cells. Returns the mark for its result, if that is a graph."""
    if matches("captures_graph", name):
        trace.capturing = True
    elif matches("makes_graph", name):
        return trace.buffer("graph")
    elif matches("replays_graph", name) or (
        any(cell.kind == "graph" for cell in cells) and not trace.capturing and not matches("keeps_graph", name)
    ):
        trace.work("replay", target, at, cells)
    return NO_CELLS
