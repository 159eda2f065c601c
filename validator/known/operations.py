"""The kinds of operation, and which of them each of torch's names stands for. The data is `operations.toml`."""

import re
from functools import lru_cache

from msgspec import Struct

from validator.known import files


class Kind(Struct, frozen=True, forbid_unknown_fields=True):
    heavy: bool = False
    computes: bool = True
    vendor: str | None = None
    torch: str = ""
    words: str = ""
    traced: dict[str, str] = {}


class _Traced(Struct, forbid_unknown_fields=True):
    layout: str
    moves: str
    wrappers: str
    bias: dict[str, int]


class _Torch(Struct, forbid_unknown_fields=True):
    namespaces: str
    dtypes: dict[str, str]


class _Table(Struct, forbid_unknown_fields=True):
    kinds: dict[str, Kind]
    roles: dict[str, str]
    traced: _Traced
    torch: _Torch


TABLE = files.read(files.FOLDER / "operations.toml", _Table)
KINDS = TABLE.kinds
COMPUTING = frozenset(name for name, kind in KINDS.items() if kind.computes)
HEAVY = frozenset(name for name, kind in KINDS.items() if kind.heavy)

TORCH_NAMESPACES = frozenset(TABLE.torch.namespaces.split())
DTYPES = files.by_word(TABLE.torch.dtypes)
_OPERATORS = files.by_word(TABLE.roles) | files.by_word({name: kind.torch for name, kind in KINDS.items()})
_WORDS = files.by_word({name: kind.words for name, kind in KINDS.items()})
_AFFIX = re.compile(r"(?<=[a-z])_?[123]d|_out$|_cuda$|_symint$|^linalg_|^fft_|^special_")

FAMILIES = files.by_word({family: names for kind in KINDS.values() for family, names in kind.traced.items()})
"""The family of each of the profiler's operators that has one."""
LAYOUT = frozenset(TABLE.traced.layout.split())
MOVES = frozenset(TABLE.traced.moves.split())
WRAPPERS = frozenset(TABLE.traced.wrappers.split())
BIAS = TABLE.traced.bias
_HEAVY_FAMILIES = frozenset(family for name in HEAVY for family in KINDS[name].traced)


def is_heavy(name: str) -> bool:
    """For a kind, such as `conv`, or a family of traced operators, such as `convolution`."""
    return name in HEAVY or name in _HEAVY_FAMILIES


def rank(kind: str) -> int:
    """0 for what computes nothing, 1 for elementwise work, 3 for a heavy kind, and 2 for the rest."""
    return 3 if kind in HEAVY else 1 if kind == "elementwise" else 2 if kind in COMPUTING else 0


@lru_cache(maxsize=4096)
def of_torch(name: str) -> str | None:
    """The kind or role of one of torch's functions, methods or layers, such as `_scaled_mm` or `BatchNorm1d`."""
    return _OPERATORS.get(name) or _OPERATORS.get(_AFFIX.sub("", name.strip("_").lower()))


def guess(name: str) -> str | None:
    """The kind that a dotted name in some other library seems to stand for."""
    last = name.rpartition(".")[2]
    named = (_WORDS.get(word.lower()) for word in re.findall(r"[A-Z]*[a-z\d]*", last))
    kind = of_torch(last) or _WORDS.get(last.lower()) or next(filter(None, named), None)
    return kind if kind in COMPUTING else None


def dtype(name: str) -> str | None:
    """`float16` for each of `torch.half`, `at.kHalf` and `at.ScalarType.Half`."""
    return DTYPES.get(name.rpartition(".")[2]) if name.startswith(("torch.", "at.", "c10.")) else None
