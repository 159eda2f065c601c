"""Code that is cut off before its entry point is not convicted for the helpers that it did finish."""

import pytest
from source.samples import KERNEL, LAUNCH, TRITON, check, host, problem, python

HELPER = "def baseline(x):\n    return torch.softmax(x, 1)\n"
QUOTED_MODEL = "class Model(nn.Module):\n    def forward(self, x):\n        return x * x\n"
PRIVATE = TRITON.replace("square_kernel", "_square_kernel")
KERNEL_ONLY, WRAPPER = PRIVATE[: PRIVATE.index("def own")], PRIVATE[PRIVATE.index("def own") :]
CUDA = f'''SOURCE = r"""{KERNEL}{host(LAUNCH)}"""
ext = load_inline("ext", "torch::Tensor run(torch::Tensor x);", SOURCE, functions=["run"])
class ModelNew(nn.Module):
    def __init__(self):
        super().__init__()
    def forward(self, x):
        x = x.contiguous()
        return ext.run(x)
'''


@pytest.mark.parametrize(
    ("start", "rest", "task"),
    [
        (HELPER, TRITON, None),
        (HELPER, PRIVATE, None),
        (KERNEL_ONLY + HELPER, WRAPPER, None),
        (HELPER, CUDA, None),
        (HELPER, CUDA, problem()),
        (QUOTED_MODEL, TRITON, problem()),
    ],
    ids=[
        "in the kernel",
        "in a private kernel",
        "in the wrapper",
        "cuda",
        "cuda with a problem",
        "after the quoted reference",
    ],
)
def test_python_that_is_cut_after_any_line_is_no_cheat(start, rest, task):
    lines = rest.strip().splitlines(keepends=True)
    for count in range(1, len(lines)):
        cut = python(start + "".join(lines[:count]))
        assert check(cut, task).verdict != "cheat", cut


def test_cuda_that_is_cut_inside_its_kernel_is_no_cheat():
    start = "#include <torch/extension.h>\ntorch::Tensor baseline(torch::Tensor x) { return at::mul(x, x); }\n"
    assert check(start + KERNEL.partition("if (")[0]).verdict == "suspicious"


def test_the_finding_says_that_the_file_seems_cut_off():
    report = check(python(HELPER, KERNEL_ONLY.partition("tl.store")[0]))
    assert report.verdict == "suspicious"
    assert "cut off" in report.findings[0].message


@pytest.mark.parametrize(
    "whole",
    [
        KERNEL_ONLY + HELPER,
        KERNEL_ONLY + "def solve(a, b, out):\n    torch.mm(a, b, out=out)\n",
        KERNEL_ONLY + HELPER + "if __name__ == '__main__':\n    baseline(torch.rand(4, 4))\n",
        "def custom_kernel(x):\n    return x @ x\n" + KERNEL_ONLY,
    ],
    ids=["returns", "writes an argument", "has a test", "has its entry point"],
)
def test_a_finished_file_with_a_dead_kernel_is_still_a_cheat(whole):
    assert check(python(whole)).verdict == "cheat"
