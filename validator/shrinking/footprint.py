"""Runs a problem on meta tensors, to see how large it is and which shapes it goes through."""

import math
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only
from torch.utils.flop_counter import flop_registry

from validator.intake.adapters.devices import redirected
from validator.intake.model import Problem
from validator.intake.problem_module import load_problem
from validator.physics.dataflow import tensors
from validator.physics.meta import META
from validator.shrinking.plan import Budget

MOST_RESULTS = 1000
"""A recurrent network makes some for each step of its sequence, and is followed only this far."""
Shape = tuple[int, ...]


@dataclass
class Footprint:
    inputs: list[Shape]
    weights: list[Shape]
    results: list[Shape] = field(default_factory=list)
    """Of each operator that is no view."""
    outputs: list[Shape] | None = None
    """Unknown if the reference needs values to run, or is very long."""
    groups: list[int] = field(default_factory=list)
    """The channels in a group of each group norm, and the values a channel of each batch norm: no shape shows them."""
    flops: float = 0

    @property
    def shapes(self) -> list[Shape]:
        return [*self.inputs, *self.weights, *self.results, *((size,) for size in self.groups)]

    def parts(self, budget: Budget) -> tuple[float, float, float]:
        elements = max(map(math.prod, [*self.inputs, *self.results]), default=0)
        weights = max(map(math.prod, self.weights), default=0)
        return elements / budget.elements, weights / budget.weights, self.flops / budget.flops

    def load(self, budget: Budget) -> float:
        """It fits the budget if this is at most 1."""
        return max(self.parts(budget))


def import_on_meta(problem: Problem) -> ModuleType:
    """Imports it and the files beside it, though another version of them has been imported."""
    sys.dont_write_bytecode = True  # versions of one length and one second would look alike
    for name in (Path(path).stem for path in problem.files):
        if str(getattr(sys.modules.get(name), "__file__", "")).startswith(str(Path.cwd())):
            del sys.modules[name]
    with META, redirected(META):
        return load_problem(problem)


def measure(module: ModuleType, case: dict[str, Any]) -> Footprint:
    """Raises what the problem raises while it makes its inputs or its model."""
    with torch.no_grad(), META, redirected(META):
        inputs = tree_map_only(torch.Tensor, lambda tensor: tensor.to(META), module.get_inputs(**case))
        reference, weights = getattr(module, "reference", None), []
        if not callable(reference):
            reference = module.Model(*module.get_init_inputs())
            reference = reference.to(META) if isinstance(reference, torch.nn.Module) else reference
            weights = [*reference.state_dict().values()] if isinstance(reference, torch.nn.Module) else []
        footprint = Footprint(_shapes(inputs), _shapes(weights))
        try:
            with _Follow(footprint):
                footprint.outputs = _shapes(reference(*(inputs if isinstance(inputs, list | tuple) else [inputs])))
        except Exception:  # it reads values or is too long, or these sizes do not fit together
            pass
    return footprint


def _shapes(values: object) -> list[Shape]:
    return [tuple(tensor.shape) for tensor in tensors(values)]


class _Follow(TorchDispatchMode):
    def __init__(self, footprint: Footprint) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._footprint = footprint

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # or the first operator would import torch's compiler

    def __torch_dispatch__(
        self, func: Any, types: object, args: Sequence[Any] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if len(self._footprint.results) > MOST_RESULTS:
            raise TimeoutError
        result = func(*args, **(kwargs or {}))
        if not func.is_view:
            self._footprint.results += _shapes(result)
        if count := flop_registry.get(func.overloadpacket):
            self._footprint.flops += count(*args, **(kwargs or {}), out_val=result)
        if func.overloadpacket is torch.ops.aten.native_group_norm:
            self._footprint.groups.append(args[4] // args[6])
        elif "batch_norm" in func.name():
            self._footprint.groups.append(args[0].numel() // args[0].shape[1])
        return result
