"""How near a run came to its GPU's peaks, and how much of its time was the host's."""

from collections.abc import Sequence

from msgspec.structs import replace

from validator.evidence.fact import Fact, Precision
from validator.evidence.physics import Efficiency, NumberFormat, Work
from validator.evidence.run import Downgrade, Launch, Run
from validator.known.gpus import Card, find_gpu
from validator.physics.products import bits

_NARROWER: dict[NumberFormat, list[NumberFormat]] = {"fp32": ["tf32", "fp16"], "tf32": ["fp16"]}
_BY_BITS: dict[int | None, NumberFormat] = {32: "fp32", 16: "fp16", 8: "fp8", 4: "fp4"}


def efficiency_facts(facts: Sequence[Fact], precision: Precision | None) -> list[Fact]:
    """One fact for a correct run on a GPU with a time that other work did not lengthen, and else none."""
    run = next((fact for fact in facts if isinstance(fact, Run) and fact.device == "cuda" and fact.correct), None)
    call_s = (run.calm_s if run.disturbed else run.time_s) if run else None
    if not (run and call_s and (busy := run.proven_time_s or run.traced_time_s)):
        return []
    gpu_s = min(busy, call_s)
    found = Efficiency(
        gpu_s=gpu_s,
        host_s=call_s - gpu_s,
        host_share=round(1 - gpu_s / call_s, 4),
        launches=sum(fact.count for fact in facts if isinstance(fact, Launch)),
    )
    work = next((fact for fact in facts if isinstance(fact, Work) and fact.timed and fact.label is None), None)
    gpu = find_gpu(run.gpu)
    if not (work and gpu.known and len(gpu.cards) == 1):
        return [found]
    used = [precision, *(fact.precision for fact in facts if isinstance(fact, Downgrade))]
    return [_against_peaks(found, work, gpu.cards[0], used)]


def _against_peaks(found: Efficiency, work: Work, card: Card, used: list[Precision | None]) -> Efficiency:
    moved = (work.input_bytes or 0) + (work.weight_bytes or 0) + (work.output_bytes or 0)
    if not moved or work.flops is None:
        return found
    memory_s, flops = moved / card.bandwidth, work.flops / (2 if work.triangular else 1)
    found = replace(found, bandwidth_share=round(memory_s / found.gpu_s, 4))
    compute_s = 0.0
    if flops:
        if not (formats := _formats(work.dtype, used, card)):
            return found
        # A peak that the rate exceeds is not the one that the kernels ran against: cuDNN uses TF32 unasked.
        # Above all of them, the submission does not do the reference's products, and only its bytes are left.
        if name := next((name for name in formats if flops / card.peaks[name] <= found.gpu_s), None):
            compute_s = flops / card.peaks[name]
            found = replace(found, compute_share=round(compute_s / found.gpu_s, 4), number_format=name)
    ideal_s = max(compute_s, memory_s)
    bound = "compute" if compute_s > memory_s else "memory"
    return replace(found, bound=bound, ideal_s=ideal_s, peak_share=round(ideal_s / found.gpu_s, 4))


def _formats(dtype: str | None, used: list[Precision | None], card: Card) -> list[NumberFormat]:
    """The format that the products are known to use, then narrower ones down to fp16. Empty if its peak is unknown."""
    first = _BY_BITS.get(bits(dtype))
    if first == "fp32":
        first = "fp16" if {"fp16", "bf16"} & set(used) else "tf32" if "tf32" in used else first
    if first is None or first not in card.peaks:
        return []
    return [first, *(name for name in _NARROWER.get(first, ()) if name in card.peaks)]
