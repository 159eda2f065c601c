"""Tells whether a run lacked GPU memory, and makes it again with its buffers in the host's."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

import psutil

from validator.evidence.fact import Fact
from validator.evidence.failure import Failure
from validator.evidence.physics import Work
from validator.evidence.run import Proof
from validator.options import Options
from validator.run.stage import Ran

OUT_OF_MEMORY = re.compile(r"out[ _]of[ _]memory|ALLOC_FAILED|cudaErrorMemoryAllocation", re.IGNORECASE)
_PROCESSES_BYTES = 4 << 30


def lacked_memory(facts: Sequence[Fact]) -> bool:
    failures = [fact for fact in facts if isinstance(fact, Failure) and fact.cause not in ("limit", "compile")]
    return any(OUT_OF_MEMORY.search(failure.message) for failure in failures)


def proof_lacked_memory(facts: Sequence[Fact]) -> bool:
    return any(isinstance(fact, Proof) and OUT_OF_MEMORY.search(fact.reason) for fact in facts)


def again_through_host(first: Ran, work: Sequence[Fact], options: Options, run: Callable[[Options], Ran]) -> Ran:
    """The first run stands if the host has no room either, or if the second passes a limit: it is slower and larger."""
    sizes = [(each.input_bytes or 0) + 2 * (each.output_bytes or 0) for each in work if isinstance(each, Work)]
    buffers = max(sizes, default=0)
    if psutil.virtual_memory().available < buffers + _PROCESSES_BYTES:
        return first
    options.say("run", "starting again in host memory, because the GPU has too little")
    second = run(replace(options, memory=options.memory + buffers))
    limited = any(isinstance(fact, Failure) and fact.cause in ("limit", "problem") for fact in second.facts)
    return first if limited else second
