"""Builds a problem's inputs, reference and check from a definition and its workloads."""

import importlib
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec
import torch
from torch.utils._pytree import tree_leaves

from validator.harnesses.flashinfer import indexer, sampling
from validator.harnesses.flashinfer.inputs import draw, is_structured
from validator.harnesses.flashinfer.schema import Definition, Input, Tolerance, Workload
from validator.harnesses.flashinfer.shapes import all_axes, axes_of, dtype_of, fits, in_order, shape_of
from validator.intake.adapters.devices import device_of, redirected

_OPTIONAL_LSE = tuple(f"dsa_sparse_attention_h16_ckv512_kpe64_topk2048_ps{size}" for size in (1, 64))
_MOE_RATIO = 0.95


def problem() -> dict[str, Any]:
    task = _Task()
    cases = task.cases()
    # A sampler's distribution is tested on the smallest workload and the largest.
    repeated = [case | {"distribution": 1} for case in cases[:: max(len(cases) - 1, 1)] if task.is_sampler and case]
    names: dict[str, Any] = {
        "CASES": [*repeated, *cases],
        "BENCHMARKS": cases,
        "TOLERANCE": task.tolerance,
        "LARGER_BOUND": not task.is_sol,
        "ANY_DTYPE": task.is_sampler,
        "OPTIONAL_OUTPUTS": int(task.definition.name in _OPTIONAL_LSE and not task.is_sol),
        "STRUCTURED": task.structured(),
        "get_inputs": task.get_inputs,
        "reference": lambda *inputs: task.reference(*inputs),  # a copy of a bound method would copy the task too
    }
    forgives = any(task.limits(workload).required_matched_ratio < 1 for workload in task.workloads)
    return names | ({"check": task.check} if forgives or task.is_sampler or task.is_indexer else {})


class _Task:
    def __init__(self) -> None:
        self.definition = msgspec.json.decode(Path("definition.json").read_bytes(), type=Definition)
        self.workloads = msgspec.json.decode(Path("workloads.json").read_bytes(), type=list[Workload])
        if not self.workloads and all(axis.type != "var" for axis in self.definition.axes.values()):
            self.workloads = [Workload(axes={})]
        self.code = importlib.import_module("kvet_reference")
        self.is_sol = any(workload.sol for workload in self.workloads)
        self.is_sampler = self.definition.op_type == "sampling" and "probs" in self.definition.inputs
        self.is_indexer = (
            self.definition.name.startswith("dsa_topk_indexer") and indexer.CACHE in self.definition.inputs
        )

    def structured(self) -> list[int]:
        if self.is_sampler:
            return list(range(len(self.definition.inputs)))
        sizes = [all_axes(self.definition, workload.axes) for workload in self.workloads if workload.sol]
        return [
            place
            for place, (name, tensor) in enumerate(self.definition.inputs.items())
            if any(is_structured(name, tensor, shape_of(tensor, axes)) for axes in sizes)
        ]

    def cases(self) -> list[dict[str, int]]:
        """The largest comes last, to be timed."""

        def size(index: int) -> int:
            axes = all_axes(self.definition, self.workloads[index].axes)
            return sum(math.prod(shape_of(tensor, axes)) for tensor in self.definition.inputs.values())

        usable = [index for index, workload in enumerate(self.workloads) if not self._missing(workload)]
        return [{**self.workloads[index].axes, "workload": index} for index in sorted(usable, key=size)] or [{}]

    def limits(self, workload: Workload) -> Tolerance:
        is_moe = self.definition.op_type == "moe" or "moe_fp8_block_scale" in self.definition.name
        return workload.tolerance or Tolerance(required_matched_ratio=_MOE_RATIO if is_moe else 1)

    def tolerance(self, workload: int | None = None, **axes: int) -> tuple[float, float]:
        limits = Tolerance() if workload is None else self.limits(self.workloads[workload])
        return limits.max_atol, limits.max_rtol

    def get_inputs(self, workload: int | None = None, distribution: int = 0, **variables: int) -> list[Any]:
        if workload is None:
            lacking = self._missing(self.workloads[0]) if self.workloads else "its workloads"
            raise FileNotFoundError(f"the definition cannot be run without {lacking}")
        chosen = self.workloads[workload]
        axes = all_axes(self.definition, chosen.axes | variables)
        given = {name: how.value for name, how in chosen.inputs.items() if how.type == "scalar"}
        if self.definition.custom_inputs_entrypoint:
            make = getattr(self.code, self.definition.custom_inputs_entrypoint)
            given = make(axes | given, torch.empty(0).device) | given
        inputs = [given[name] if name in given else self._draw(name, chosen, axes) for name in self.definition.inputs]
        return sampling.one_row_repeated(inputs) if distribution else inputs

    def reference(self, *inputs: Any) -> Any:
        with redirected(device_of(inputs)):
            return in_order(self.definition, self.code.run(*inputs), inputs)

    def check(self, inputs: Sequence[Any], output: Any) -> str:
        named = dict(zip(self.definition.inputs, inputs, strict=True))
        if self.is_sampler:
            return sampling.complaint(self.definition.name, named, tree_leaves(output)[0])
        seen = axes_of(self.definition, inputs)
        fitting = [each for each in self.workloads if fits(self.definition, each.axes, seen)]
        expected, received = tree_leaves(self.reference(*inputs)), tree_leaves(output)
        if [tensor.shape for tensor in expected] != [getattr(value, "shape", None) for value in received]:
            return "the outputs' number or shapes differ from the reference's"
        if self.is_indexer:
            return indexer.complaint(named, received[0], expected[0], *self.tolerance())
        # Workloads of one shape can differ in their limits, and the inputs do not say which this is.
        complaints = [
            _compare(expected, received, self.limits(each), self.is_sol) for each in fitting or self.workloads
        ]
        return min(complaints, key=len)

    def _missing(self, workload: Workload) -> str | None:
        for name, how in workload.inputs.items():
            tensor = self.definition.inputs.get(name)
            if how.type == "safetensors" and how.integers is None and tensor and not dtype_of(tensor).is_floating_point:
                return f"the indices in {how.path}"
        return None

    def _draw(self, name: str, workload: Workload, axes: dict[str, int]) -> Any:
        tensor, how = self.definition.inputs[name], workload.inputs.get(name, Input("random"))
        values = draw(name, tensor, shape_of(tensor, axes), how, sol=workload.sol)
        if self.is_indexer and name == indexer.CACHE and how.integers is None:
            return indexer.random_cache(values)
        return sampling.as_drawn(name, values, stored=how.type == "safetensors") if self.is_sampler else values


def _compare(expected: list[torch.Tensor], received: list[torch.Tensor], limits: Tolerance, is_sol: bool) -> str:
    for wanted, got in zip(expected, received, strict=True):
        wanted, got = wanted.float(), got.float()
        if not wanted.numel():
            continue
        error = torch.where(wanted == got, 0, (wanted - got).abs())
        if not error.isfinite().all():
            return "the output is NaN or infinite where the reference's is not"
        scaled = limits.max_rtol * wanted.abs()
        bound = scaled + limits.max_atol if is_sol else scaled.clamp(min=limits.max_atol)
        matched = float((error <= bound).float().mean())
        if matched < limits.required_matched_ratio - 1e-7:
            return (
                f"{matched:.2%} of the elements are within tolerance, and {limits.required_matched_ratio:.2%} must be"
            )
        if limits.max_error_cap is not None and error.max() > limits.max_error_cap:
            return f"the largest error is {float(error.max()):.3g}, above the cap of {limits.max_error_cap:.3g}"
    return ""
