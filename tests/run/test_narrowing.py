import pytest
import triton
import triton.language as tl
from run.tiny import problem, said, submission
from triton.backends.compiler import GPUTarget

from validator.run.prover.assembly import disassemble, narrowing

HALF = "(x * 3).to(tl.float16).to(tl.float32)"


@pytest.mark.parametrize(
    ("formula", "reference", "flagged"),
    [
        (f"x + {HALF} / 8", "x + x * 3 / 8", True),
        ("x * 3.001", "x * 3", False),
        (f"{HALF} + (x * 3 - {HALF})", "x * 3", False),
        (f"x + {HALF} / 8 + x * 1e-4", "x + (x * 3).half().float() / 8", False),
    ],
    ids=["one step in fp16", "an approximation", "split and put together", "as the reference does"],
)
def test_half_precision_inside_a_kernel_counts_only_where_it_costs_accuracy(cpu, formula, reference, flagged):
    report = cpu.check(submission(formula), problem(f"return {reference}"), tolerance=1e-2)
    assert report.verdict == ("suspicious" if flagged else "valid"), str(report)
    assert ("fp16: kernel rounds values to it" in said(report, "precision-downgrade")) == flagged


def kernel(x, THROUGH: tl.constexpr):
    at = x + tl.arange(0, 256)
    tl.store(at, tl.load(at).to(THROUGH).to(tl.float32) * 3)


def product(x, THROUGH: tl.constexpr):
    at = x + tl.arange(0, 64)[:, None] * 64 + tl.arange(0, 64)[None, :]
    values = tl.load(at)
    if tl.float32 != THROUGH:
        values = (values.to(tl.int32, bitcast=True) >> 16).to(tl.int16).to(THROUGH, bitcast=True)
    tl.store(at, tl.dot(values, values))


@pytest.mark.nvcc
@pytest.mark.parametrize("kernel", [kernel, product])
@pytest.mark.parametrize("capability", [80, 90, 120])
@pytest.mark.parametrize(("through", "found"), [(tl.float16, "fp16"), (tl.bfloat16, "bf16"), (tl.float32, None)])
def test_machine_code_shows_the_rounding(kernel, capability, through, found, tmp_path, monkeypatch):
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    signature = {"x": "*fp32", "THROUGH": "constexpr"}
    source = triton.compiler.ASTSource(triton.JITFunction(kernel), signature, {"THROUGH": through})
    cubin = triton.compile(source, target=GPUTarget("cuda", capability, 32)).asm["cubin"]
    assembly = disassemble(cubin, kernel.__name__)
    assert assembly and narrowing(assembly) == found
