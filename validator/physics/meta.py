"""Measures a problem on the meta device, where tensors have shapes and no values. Runs in a sandboxed child."""

import socket
from collections.abc import Iterator
from types import ModuleType
from typing import Any

import torch
from msgspec.structs import replace
from torch.utils._pytree import tree_map_only

from validator.evidence.fact import Precision
from validator.evidence.physics import Work
from validator.intake.adapters.devices import redirected
from validator.intake.problem_module import cases_of, load_problem
from validator.physics.dataflow import Dataflow
from validator.physics.work import Request
from validator.sandbox.channel import Channel

META = torch.device("meta")
_NARROW = {"fp16": torch.float16, "bf16": torch.bfloat16}


def serve(connection: socket.socket) -> None:
    channel = Channel(connection)
    request = channel.receive(Request)
    with META, redirected(META):
        module = load_problem(request.problem)
    channel.send(list(measure_cases(module, request.precision)))


def measure_cases(module: ModuleType, precision: Precision | None = None) -> Iterator[Work]:
    """One `Work` for each case, which is a lower bound or unknown if the reference needs values to run."""
    cases = cases_of(module)
    benchmarks = getattr(module, "BENCHMARKS", None) or cases[-1:]
    for index, case in enumerate(cases + [case for case in benchmarks if case not in cases]):
        try:
            work = _measure(module, case, _NARROW.get(precision or ""))
        except Exception:
            work = Work()
        yield replace(
            work,
            index=index,
            case=tuple(f"{key}={value}" for key, value in case.items() if isinstance(value, int | float | str)),
            timed=index == len(cases) - 1,
            benchmark=case in benchmarks,
        )


def _measure(module: ModuleType, case: dict[str, Any], narrow: torch.dtype | None) -> Work:
    def placed(tensor: torch.Tensor) -> torch.Tensor:
        return tensor.to(META, narrow if narrow and tensor.dtype == torch.float32 else tensor.dtype)

    with torch.no_grad(), META, redirected(META):
        flow = Dataflow()
        with flow:
            inputs = tree_map_only(torch.Tensor, placed, module.get_inputs(**case))
        # The model comes second, since a case may change its sizes.
        reference, weights = getattr(module, "reference", None), []
        if not callable(reference):
            reference = module.Model(*module.get_init_inputs()).to(META, narrow)
            weights = [*reference.parameters(), *reference.buffers()]
        with flow:
            arguments = inputs if isinstance(inputs, list | tuple) else [inputs]
            any_type = getattr(module, "ANY_DTYPE", hasattr(module, "check"))
            try:
                return flow.measure(reference, arguments, weights, any_type=any_type)
            except Exception:
                # It needs values from here on, so the products before that are a lower bound on its work.
                return Work(flops=flow.flops or None)
