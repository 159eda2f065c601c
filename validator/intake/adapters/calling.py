"""Imports a submission's Python, and gives a function the form of a `ModelNew`."""

import importlib.machinery
import importlib.util
import re
import sys
from collections.abc import Callable
from pathlib import Path, PurePosixPath
from types import ModuleType
from typing import Any

import torch

_PACKAGE = "kvet_submission"


def import_file(key: str) -> ModuleType:
    """Imports it as part of a package that is the working directory, so that relative imports work too."""
    path = PurePosixPath(key)
    parent = add_package(_PACKAGE, Path.cwd())
    for depth, folder in enumerate(path.parent.parts, 1):
        parent = add_package(f"{parent.__name__}.{_identifier(folder)}", Path(*path.parts[:depth]).resolve())
    return import_as(f"{parent.__name__}.{_identifier(path.stem)}", Path(key).resolve())


def import_as(name: str, path: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location(name, path)
    if not spec or not spec.loader:
        raise ImportError(f"{path.name} is not a Python module")
    module = register(importlib.util.module_from_spec(spec))
    spec.loader.exec_module(module)
    return module


def add_package(name: str, folder: Path) -> ModuleType:
    spec = importlib.machinery.ModuleSpec(name, None, is_package=True)
    spec.submodule_search_locations = [str(folder)]
    return register(importlib.util.module_from_spec(spec))


def register(module: ModuleType, name: str | None = None) -> ModuleType:
    name = name or module.__name__
    parent, _, child = name.rpartition(".")
    sys.modules[name] = module
    if parent:
        setattr(sys.modules[parent], child, module)
    return module


def as_model(function: Callable[..., Any], before_call: Callable[[], None] | None = None) -> type[torch.nn.Module]:
    """A run calls `before_call` untimed, before the next inputs exist."""

    class ModelNew(torch.nn.Module):
        kvet_before_call = staticmethod(before_call) if before_call else None

        def __init__(self, *ignored: object) -> None:
            super().__init__()

        def forward(self, *inputs: Any) -> Any:
            return function(*inputs)

    return ModelNew


def _identifier(name: str) -> str:
    return re.sub(r"\W|^(?=\d)", "_", name)
