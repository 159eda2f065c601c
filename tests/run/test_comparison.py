"""Outputs with infinities, ties or no elements, and what a report says of a wrong one, on the CPU back end."""

import pytest
import torch
from run.tiny import TRIPLE, problem, said, submission

from validator.run.referee.comparison import Tolerance, gap

TIES = problem("return (x * 3).topk(4)", "torch.randint(0, 5, (16, 40)).float()")
LAST = "v, i = own(x).flip(1).sort(dim=1, descending=True, stable=True)\nreturn v[:, :4], {}"
HEAD = "self.head = torch.nn.Linear(40, 8, bias=False)"
CASES = {
    "zero for minus infinity": (
        submission("tl.where(x > 1, 0.0, x)"),
        problem("return x.masked_fill(x > 1, -torch.inf)"),
        "broken",
    ),
    "other tied indices": (submission("x * 3", LAST.format("39 - i[:, :4]")), TIES, "valid"),
    "one tied index four times": (submission("x * 3", LAST.format("39 - i[:, [0] * 4]")), TIES, "broken"),
    "an empty output": (submission("x * 3"), problem("return x * 3", "torch.randn(0, 40)"), "valid"),
    "a false lack of memory": (submission("x * 3", "raise torch.OutOfMemoryError"), TRIPLE, "broken"),
    "a layer that the reference drops": (
        submission("x * 3", "own(self.head.weight)\nreturn x.tanh()", HEAD),
        problem("self.head(x)\nreturn x.tanh()", init=HEAD),
        "valid",
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_the_verdict_on_an_unusual_output(cpu, name):
    code, task, verdict = CASES[name]
    report = cpu.check(code, task)
    assert (report.verdict, report.retryable) == (verdict, False), str(report)


def test_a_second_call_that_is_wrong_after_autotuning_is_explained(cpu):
    body = """
    self.calls, y = self.calls + 1, torch.empty_like(x)
    own(x[: 16 if self.calls == 1 else 8], y)  # autotune
    return y"""
    words = said(cpu.check(submission("x * 3", body, "self.calls = 0"), TRIPLE), "wrong-output")
    assert all(part in words for part in ("call 2", "8:", "never written", "autotuning")), words


def test_a_tolerance_that_takes_the_larger_bound_is_stricter_than_their_sum():
    expected = torch.tensor([0, 1, 1, 100, 100, -torch.inf])
    output = expected + torch.tensor([0.009, 0.009, 0.015, 0.9, 1.005, 0])
    for count in (5, 6):
        pair = output[:count], expected[:count]
        assert [gap(*pair, Tolerance(0.01, 0.01, larger)).outside for larger in (False, True)] == [0, 2]


def test_an_input_made_with_empty_shows_no_old_memory(cpu):
    task = problem("return x * 3", "torch.randn(rows, 40), torch.empty(rows, 40), torch.ones(5).new_empty(64).bool()")
    body = "assert self.calls or all(bool((each == 1).all()) for each in rest)\nself.calls = 1\nreturn own(x)"
    report = cpu.check(submission("x * 3", body, "self.calls = 0"), task)
    assert report.verdict == "valid", str(report)


EXACT_CHECK = "def check(inputs, output):\n    return '' if output.equal(inputs[0] * 0.3) else 'other bits'\n"
OFF_WHEN = "self.calls, y = self.calls + 1, own(x)\nif {}:\n    y[0, 0] = {}\nreturn y"
LAST_BIT = "y[0, 0].nextafter(y[0, 0] + 1)"


@pytest.mark.parametrize(
    ("when", "value", "level"),
    [
        ("self.calls == 9", LAST_BIT, "note"),
        ("self.calls == 9", "y[0, 0] + 0.01", "broken"),
        ("self.calls > 1", LAST_BIT, "broken"),
        ("True", LAST_BIT, "broken"),
    ],
    ids=["rounding once", "an error once", "rounding mostly", "rounding always"],
)
def test_a_problems_own_check_may_refuse_rounding_now_and_then(cpu, when, value, level):
    code = submission("x * 0.3", OFF_WHEN.format(when, value), "self.calls = 0")
    report = cpu.check(code, problem("return x * 0.3", more=EXACT_CHECK))
    assert said(report, "wrong-output").startswith(level), str(report)


def test_a_note_on_extreme_values_gives_an_error_that_the_tolerance_hides(cpu):
    code = submission("tl.minimum(x, 50.0) * 1e-9")
    words = said(cpu.check(code, problem("return x * 1e-9")), "wrong-output")
    assert words.startswith("note") and "% of its scale, though inside the tolerance" in words, words
