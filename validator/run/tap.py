"""Intercepts the result of every computing ATen operator, including those that an extension calls from C++."""

from collections.abc import Callable
from typing import Any

from torch import Tensor
from torch._C._dynamo.eval_frame import _FrameAction, _FrameExecStrategy, set_code_exec_strategy
from torch.utils._python_dispatch import TorchDispatchMode

from validator.known.operations import LAYOUT, MOVES
from validator.run.exchange import tensors
from validator.run.operations import bare


class OperatorMode(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]

    def __init_subclass__(cls) -> None:
        """Inside a function of `torch.compile`, torch would compile the mode's own code too."""
        super().__init_subclass__()  # type: ignore[no-untyped-call]
        set_code_exec_strategy(
            cls.__torch_dispatch__.__code__, _FrameExecStrategy(_FrameAction.SKIP, _FrameAction.SKIP)
        )

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # torch's way to skip it imports the compiler at the first operator


class Tap(OperatorMode):
    def __init__(self, see: Callable[[str, Tensor, list[Tensor]], object], from_host: bool = False) -> None:
        """`see` gets the operator's name, its first result, and its operands as they were before.

        With `from_host`, it also gets each tensor that is made from a numpy array or a list.
        """
        super().__init__()
        self._see, self._from_host = see, from_host

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name = bare(func._schema.name)
        if self._from_host and name == "lift_fresh":
            self._see("from_numpy", args[0], [])
        if func.namespace != "aten" or name in LAYOUT or name in MOVES:
            return func(*args, **(kwargs or {}))
        operands = tensors(args)
        if operands and func._schema.name.endswith("_"):
            operands[0] = operands[0].clone()
        result = func(*args, **(kwargs or {}))
        for first in tensors(result)[:1]:
            self._see(name, first, operands)
        return result
