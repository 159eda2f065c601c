"""Imports a problem. This runs the problem's code, so it belongs in a sandboxed child."""

import importlib
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

from validator.intake.adapters.calling import import_as
from validator.intake.adapters.gradients import ask_for_gradients
from validator.intake.model import Problem


def load_problem(problem: Problem) -> ModuleType:
    """Writes the problem's files to the working directory and imports `main` from there."""
    root = Path.cwd()
    for name, text in problem.files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text, encoding="utf-8")
    if str(root) not in sys.path:
        sys.path.insert(0, str(root))
    importlib.invalidate_caches()
    # Its own file name may be no identifier, or that of an installed module.
    module = import_as("kvet_problem", root / problem.main)
    _complete(module, problem.name)
    if problem.gradients:
        ask_for_gradients(module)
    return module


def cases_of(module: ModuleType) -> list[dict[str, Any]]:
    return list(getattr(module, "CASES", None) or [{}])


def _complete(module: ModuleType, name: str) -> None:
    if not callable(getattr(module, "get_inputs", None)):
        raise AttributeError(f"{name} defines no get_inputs()")
    if not hasattr(module, "Model") and not callable(getattr(module, "reference", None)):
        raise AttributeError(f"{name} defines neither a class Model nor a function reference()")
    vars(module).setdefault("get_init_inputs", list)
