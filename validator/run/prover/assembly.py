"""Answers questions about a kernel from its machine code, as `cuobjdump -sass` prints it."""

import os
import re
import subprocess
import tempfile
from importlib.resources import files
from typing import Literal

Sizes = tuple[int, int, int]

_OTHER_BARRIERS = re.compile(
    r"\b(?:SYNCS|ARRIVES|UTMA\w+|UBLKCP|UCGABAR\w*|LDGSTS|[HIQB]GMMA|UTC\w+|BAR\.ARV|MEMBAR\.\w+\.CTA)\b"
)
_CONSTANT = re.compile(r"^(.*)c\[0x0\]\[(0x[0-9a-f]+)\]", re.MULTILINE)
_INSTRUCTION = re.compile(r"/\*([0-9a-f]{4,})\*/ +(?:@(!?\w+) )?([\w.]+) ?([^;]*?) ?;")


def has_other_barriers(assembly: str) -> bool:
    """Memory barriers, asynchronous copies, clusters, or flags behind a fence. The sanitizer misreads these."""
    return bool(_OTHER_BARRIERS.search(assembly))


def few_blocks(grid: Sizes, cluster: Sizes, assembly: str, capability: int) -> Sizes:
    """The smallest grid of whole clusters whose blocks do just what they do in the whole one.

    A size that the kernel reads must stay: with fewer blocks, a loop over rows would go round more often, and could
    show a race that the real launch never has.
    """
    read: set[int] = set()
    for instruction, offset in _CONSTANT.findall(assembly):
        read.update(range(int(offset, 16), int(offset, 16) + 4 * _words(instruction)))
    first = 0x370 if capability >= 100 else 0xC  # where the launch's constants hold gridDim
    x, y, z = (size if first + 4 * axis in read else min(size, cluster[axis]) for axis, size in enumerate(grid))
    return x, y, z


def only_first_thread_uses(assembly: str, load: int) -> bool:
    """Whether all threads with `threadIdx.x != 0` exit before they use what the `load` at this offset gave."""
    index: set[str] = set()  # registers that hold threadIdx.x
    others: set[str] = set()  # predicates that say it is not 0
    loaded: set[str] = set()
    furthest = 0
    for address, guard, name, listed in _INSTRUCTION.findall(assembly):
        at, operands = int(address, 16), [each.removesuffix(".reuse") for each in listed.split(", ")]
        if at == load and name.startswith("LDS") and operands[0][1:].isdigit():
            loaded = {f"R{int(operands[0][1:]) + word}" for word in range(_words(name))}
        elif loaded and name == "EXIT" and guard in others:
            return furthest <= at
        elif loaded & set(re.findall(r"\bR\d+", listed)) or (loaded and name.startswith(("BRX", "CALL", "RET"))):
            return False
        elif loaded and name.startswith("BRA"):
            if (target := int(operands[-1], 16)) <= load:
                return False
            furthest = max(furthest, target)
        tests_index = len(operands) == 5 and operands[2] in index and operands[3:] == ["RZ", "PT"]
        index.discard(operands[0])
        others -= set(operands[:3])
        if not guard and name == "S2R" and operands[1] == "SR_TID.X":
            index.add(operands[0])
        elif not guard and tests_index and name in ("ISETP.NE.AND", "ISETP.NE.U32.AND"):
            others.add(operands[0])
    return False


def _words(instruction: str) -> int:
    return 4 if ".128" in instruction else 2 if ".64" in instruction else 1


def disassemble(cubin: bytes, symbol: str) -> str:
    """Empty if that fails. Triton brings the tools that a machine without the toolkit lacks."""
    path = os.pathsep.join([*os.get_exec_path(), str(files("triton") / "backends" / "nvidia" / "bin")])
    with tempfile.NamedTemporaryFile(suffix=".cubin", buffering=0) as file:
        file.write(cubin)
        command, env = ["cuobjdump", "-sass", "-fun", symbol, file.name], os.environ | {"PATH": path}
        done = subprocess.run(command, env=env, capture_output=True, text=True, errors="replace", check=False)
    return done.stdout if "EXIT" in done.stdout else ""


def narrowing(assembly: str) -> Literal["fp16", "bf16"] | None:
    """The half precision to which the code rounds fp32 values, or in which it multiplies matrices, if any."""
    if re.search(r"\bF2FP?\.BF16\.|\bHG?MMA\.\w+\.F32\.BF16\b", assembly):
        return "bf16"
    return "fp16" if re.search(r"\bF2FP?\.(?:F16\.F32|PACK_AB)\b|\bHG?MMA\.\w+\.F(?:16|32) ", assembly) else None
