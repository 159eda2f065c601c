"""What a fork server imports once, so that no job has to. Nothing here starts CUDA, which a fork could not use."""

import gc
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from importlib.util import find_spec
from unittest.mock import patch

from validator.options import has_gpu

_OURS = tuple(
    f"validator.{name}"
    for name in ("run.referee.main", "run.worker.main", "run.prover.main", "build.importing", "physics.meta")
)
_TRITON = ("triton", "triton.language", "triton.runtime.interpreter", "triton.testing")
# Triton imports these at its first launch.
_LATE_TRITON = ("triton.compiler.code_generator", "triton.experimental.gluon")
# torch imports these on first use of the meta device, of `torch.compile` or of a custom operator.
_LATE = ("torch._dynamo", "torch._inductor.config", "torch.utils.flop_counter", "numpy.random")
_OURS_LATE = ("validator.build.dry_run.main",)


def preload() -> None:
    """For one check, which would wait longer for the late imports here than where they overlap with other work."""
    _import(_OURS, _TRITON)
    # A job can write no bytecode, so theirs is made here, once.
    if sys.pycache_prefix and (late := find_spec(_LATE[0])) and not os.path.exists(late.cached or ""):
        preload_all()


def preload_all() -> None:
    _import((*_OURS, *_OURS_LATE, *_LATE), (*_TRITON, *_LATE_TRITON))
    with suppress(ImportError, AttributeError):
        import_module("triton.runtime.cache").triton_key()  # it hashes Triton's whole library


def _import(needed: Sequence[str], optional: Sequence[str]) -> None:
    # Some of these modules ask torch whether there is a GPU. Neither the driver nor NVML may be started to answer.
    with (
        patch.dict(os.environ, PYTORCH_NVML_BASED_CUDA_CHECK="1"),
        patch("torch.cuda._device_count_nvml", lambda: int(has_gpu()), create=True),
    ):
        for name in needed:
            import_module(name)
        with suppress(ImportError):
            for name in optional:
                import_module(name)
    gc.freeze()  # or each child's first collection would copy every page
