"""torch's registry of operators, through which a submission can call its own functions or replace torch's."""

import re

from validator.source.interpreter import intrusions
from validator.source.interpreter.core import FunctionModel, Interpreter
from validator.source.interpreter.values import Keywords, Model, Named, Native, Partial, Value, is_code, join_all
from validator.source.syntax.text import HOLE, Site

_ATEN = f"{HOLE}aten"
"""Stands for any of torch's own operators."""


class _Registrar(Model):
    """`torch.library`'s functions, decorators and `Library`: one argument names the operator, another implements it."""

    def __init__(self, interp: Interpreter, name: str | None = None) -> None:
        self.interp, self.name = interp, name

    def call(self, args: list[Value], keywords: Keywords, at: Site) -> Value:
        values = [*args, *keywords.values()]
        names = [re.split(r"[(.]", value)[0].rpartition("::")[2] for value in values if isinstance(value, str)]
        name = self.name or next(iter(names), None)
        callables = (value for value in values if is_code(value) or type(value) is Named)
        function = next((value for value in callables if not isinstance(value, _Registrar)), None)
        if function is None:
            return _Registrar(self.interp, name)
        operators = self.interp.artifacts.operators
        if name is None or HOLE in name or "aten" in [str(value).partition("::")[0] for value in values]:
            if self.name == _ATEN or any(str(value).startswith("aten::") for value in values):
                intrusions.note(self.interp, "python", "torch.library", at, certain=False)
            self.interp.escape([function], at)
        elif "Meta" not in names:
            operators[name] = join_all([Partial(function, ()), *([operators[name]] if name in operators else [])])
        return function


def _library(interp: Interpreter, args: list[Value], keywords: Keywords, at: Site) -> Value:
    return _Registrar(interp, _ATEN if args[:1] == ["aten"] else None)


FUNCTIONS: dict[str, FunctionModel] = {
    **{
        f"torch.library.{name}": lambda interp, *given: _Registrar(interp).call(*given)
        for name in ("custom_op", "triton_op", "impl", "register_kernel")
    },
    "torch.library.Library": _library,
    "torch.library.register_fake": lambda interp, *_: Native(lambda args, *_: args[0] if args else None),
}
