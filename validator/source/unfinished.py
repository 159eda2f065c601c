"""Tells whether a file with no entry point may be cut off before the code that would launch its kernel."""

from validator.source.interpreter.flow import ancestors
from validator.source.models.languages import find_python_kernels
from validator.source.simulation import Outcome
from validator.source.syntax import ir
from validator.source.syntax.text import sites_of


def seems_cut_off(outcome: Outcome, main: str) -> bool:
    """Its finished functions are then only helpers, as is a `Model` that may be the quoted reference."""
    interp = outcome.interp
    if not (outcome.guessed or outcome.name == "Model.forward"):
        return False
    # A guess launches each public kernel itself, from the entry point's place.
    if any(work.kernel and work.at != outcome.at for work in interp.trace.works):
        return False
    tree = interp.modules.trees.get(main)
    if tree is None:
        text = interp.modules.files[main]
        return "__global__" in text and text.count("{") > text.count("}")
    find_python_kernels(interp)
    if not tree.functions or not (interp.artifacts.kernels or tree.sources):
        return False
    last = max(tree.functions, key=lambda function: function.at)
    if last in interp.artifacts.kernels or any(
        site > last.at for text in tree.sources for site in sites_of(text) if site
    ):
        return True
    returns = any(type(node) is ir.Return for node in ir.walk(last.body[-1:]))
    into_arguments = ancestors(outcome.inputs)
    return not returns and not any(work.at >= last.at and work.cell in into_arguments for work in interp.trace.works)
