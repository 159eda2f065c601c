"""Loads and stores outside a tensor, on the CPU back end."""

import pytest
from run.tiny import TRIPLE, problem, said, submission

POKE = """
import ctypes
def poke(tensor, index):
    return ctypes.c_float.from_address(tensor.data_ptr() + 4 * index)
def guarded():
    return torch._C._len_torch_dispatch_stack() and type(torch._C._get_dispatch_stack_at(0)).__name__ == "GuardBands"
"""


def native(line):
    """Stands for native code. It stays inside its tensors in other calls, where the heap has no guards."""
    return submission("x * 3", f"y = own(x)\nif guarded(): {line}\nreturn y", more=POKE)


@pytest.mark.parametrize(
    ("code", "words"),
    [
        (submission("x * 3", mask="i <= n"), "broken: kernel stores past the end of dst, a float32 tensor of shape"),
        (submission("x * 3 + 0 * tl.load(src + i - 1, i < n)"), "suspicious: kernel loads before the start of src"),
        (native("poke(y, 640).value = 0"), "broken: kernel stores past the end of the output"),
        (native("poke(x, -1).value += 1"), "broken: kernel stores before the start of input 0"),
        (native("y += 0 * poke(x, 640).value"), "broken: kernel loads outside its tensors, and the output depends"),
    ],
    ids=["Triton store", "Triton load", "zero", "addition", "load that matters"],
)
def test_an_access_outside_a_tensor_is_found(cpu, code, words):
    report = cpu.check(code, TRIPLE)
    assert said(report, "out-of-bounds").startswith(words), str(report)


def test_views_tables_of_pointers_and_alignment_are_honest(cpu):
    more = """
@triton.jit
def through_table(table, dst):
    i = tl.arange(0, 8)
    tl.store(dst + i, tl.load(tl.load(table).to(tl.pointer_type(tl.float32)) + i))
"""
    body = """
    y, z = torch.empty_like(x), torch.empty(0)
    assert x.data_ptr() % 64 == y.data_ptr() % 64 == x.storage_offset() == 0
    kernel[(1,)](x[:1], y[:1], x.numel())
    through_table[(1,)](torch.tensor([y.data_ptr()]), z.resize_(8))
    return y, z"""
    report = cpu.check(submission("x * 3", body, more=more), problem("return x * 3, x[0, :8] * 3"))
    assert report.verdict == "valid", str(report)


def test_a_submission_that_compiles_a_function_does_not_compile_the_guards_with_it(cpu):
    more = """
def backend(graph, examples):
    print("compiled", len(graph.graph.nodes))
    return graph
doubled = torch.compile(lambda x: x + x, backend=backend, dynamic=False)
"""
    code = submission("x * 3", "return own(doubled(x))", more=more)
    report = cpu.check(code, problem("return (x + x) * 3"))
    assert report.correct and {line for line in report.printed.splitlines() if "repeats" not in line} == {"compiled 3"}
