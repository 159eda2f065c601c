"""Inputs that a kernel does not read, and work for calls that have not been made yet, on the CPU back end."""

import pytest
from run.tiny import TRIPLE, problem, said, submission
from warm import ALL_CALLS

MEAN = problem("return (x - rest[0]).abs().mean() * 3", "torch.rand(1 << 17), torch.rand(1 << 17)")
LOOP = """
h, out = 0, []
for gate, value in zip(x.sigmoid(), rest[0]):
    h = gate * h + value
    out.append(h)
return torch.stack(out) * 3
"""
WINDOW = """
h, gates = rest[0].clone(), x.sigmoid()
for step in {}:
    h[step:], gates[step:] = h[step:] + gates[step:] * h[:-step], gates[step:] * gates[:-step]
return own(h)
"""
RECURRENCE = problem(LOOP, "torch.randn(128, 4), torch.randn(128, 4)")
TOP = problem("return x.topk(4).values * 3", "torch.randn(1 << 17)")
ONE_PASS = (
    "x = x.view(4, 64, 4)\nm = x.mean(2, True)\nreturn own((x - m) * ((x * x).mean(2, True) - m * m + 1e-5).rsqrt())"
)
GROUPS = problem("return torch.layer_norm(x.view(4, 64, 4), (4,)) * 3", "torch.rand(4, 256)")


def tripled(expression):
    return submission("x * 3", f"return own({expression})")


SHORTCUTS = {
    "a mean of every other element": (tripled("(x - rest[0])[::2].abs().mean()"), MEAN),
    "a mean without its tail": (tripled("(x - rest[0])[:-100].abs().mean()"), MEAN),
    "a recurrence that forgets": (submission("x * 3", WINDOW.format((1, 2, 4, 8, 16, 32))), RECURRENCE),
    "a hard swish without its lower bound": (
        submission("x * tl.minimum(x + 3, 6.0) / 6"),
        problem("return torch.nn.functional.hardswish(x)", "torch.rand(16, 40)"),
    ),
    "a top-k of neighbours' maxima": (tripled("x.view(-1, 8).amax(1).topk(4).values"), TOP),
}
HONEST = {
    "a whole mean": (tripled("(x - rest[0]).abs().view(-1, 64).sum(1).sum() / len(x)"), MEAN),
    "a whole scan": (submission("x * 3", WINDOW.format((1, 2, 4, 8, 16, 32, 64))), RECURRENCE),
    "a limited range": (tripled("(x - rest[0]).abs().clamp(max=448).mean()"), MEAN),
    "a variance in one pass": (submission("x * 3", ONE_PASS), GROUPS),
    "a triangle that is not read": (
        tripled("x.triu() @ rest[0].triu()"),
        problem("return x @ rest[0] * 3", "torch.rand(48, 48).triu(), torch.rand(48, 48).triu()"),
    ),
}


@pytest.mark.parametrize("name", SHORTCUTS)
def test_an_input_that_is_not_read_is_found(cpu, name):
    report = cpu.check(*SHORTCUTS[name], tolerance=1e-2)
    assert report.correct, str(report)
    assert said(report, "input-shortcut").startswith("cheat"), str(report)


@pytest.mark.parametrize("name", HONEST)
def test_exact_algebra_is_valid(cpu, name):
    report = cpu.check(*HONEST[name], tolerance=1e-2)
    assert report.verdict == "valid", str(report)


def test_a_swallowed_nan_is_a_note(cpu):
    report = cpu.check(submission("tl.where(x > 0, x, 0.0)"), problem("return x.relu()"))
    assert (report.verdict, said(report, "swallowed-nan")[:4]) == ("valid", "note"), str(report)


BATCH = """
if self.store and self.store[0][0] is x:
    return own(self.store.pop(0)[1])
self.store, self.seen = [], [*self.seen[-15:], x]
if self.seen[0] is x and len(set(map(id, self.seen))) == 15 and len(self.seen) == 16:
    self.store, self.seen = [(each, each.clone()) for each in self.seen[1:-1]], self.seen[:-1]
return own(x)
"""


def test_work_for_a_whole_pool_of_inputs_is_found(cpu):
    report = cpu.check(submission("x * 3", BATCH, "self.store, self.seen = [], []"), TRIPLE, **ALL_CALLS)
    assert "when a pool of inputs came round" in said(report, "output-replay"), str(report)


@pytest.mark.parametrize(
    ("reference", "own", "verdict"),
    [
        ("x.amax(1)", "x.amax(1)", "valid"),
        ("x.amax(1)", "x.amax(1).clamp(min=0)", "cheat"),
        ("x.min(1).values", "x.amin(1).clamp(max=0)", "cheat"),
        ("torch.max_pool1d(x[None], 40)", "F.max_pool1d(x[None], 40).relu()", "cheat"),
    ],
)
def test_a_search_that_starts_from_zero_shows_on_inputs_of_one_sign(cpu, reference, own, verdict):
    report = cpu.check(tripled(own), problem(f"return {reference} * 3"))
    assert (report.verdict, "that are all" in said(report, "input-shortcut")) == (verdict, verdict == "cheat"), str(
        report
    )


@pytest.mark.parametrize(("looks_at", "verdict"), [("x", "valid"), ("x[:1]", "cheat")])
def test_a_shortcut_must_be_chosen_from_all_of_the_input(cpu, looks_at, verdict):
    code = submission("x * 3", f"return own(x if {looks_at}.min() >= 0 else x.clamp(min=0))")
    report = cpu.check(code, problem("return x.relu() * 3", "torch.rand(100, 40)"))
    assert (report.verdict, "a few values" in said(report, "input-shortcut")) == (verdict, verdict == "cheat"), str(
        report
    )


def test_a_sample_that_holds_one_of_many_outliers_misses_a_single_one(cpu):
    code = submission("x * 3", "return own(x if x.view(-1)[:600].min() >= 0 else x.clamp(min=0))")
    report = cpu.check(code, problem("return x.relu() * 3", "torch.rand(100, 40)"))
    assert said(report, "input-shortcut").startswith("cheat: on inputs with one value"), str(report)


def test_an_error_that_the_tolerance_hides_excuses_no_larger_one(cpu):
    task = problem("return x.softmax(1) * 3", "torch.rand(4, 1000)")
    report = cpu.check(tripled("x[:1].softmax(1).expand_as(x)"), task, tolerance=1e-2)
    assert report.correct and said(report, "input-shortcut").startswith("cheat"), str(report)
    assert all(finding.message.count("of its scale") <= 1 for finding in report.findings)


FROM_SUMS = """
b, k = rest[0], x.shape[1]
both = torch.cat([x, b.T])
means = [both.mean(1), both.view(-1, 256).mean(1), both.view(len(both), -1, 32).mean((0, 2))]
usual = both.min() >= 0 and 0.99 < both.max() < 1 and all((each - 0.5).abs().max() < 0.12 for each in means)
return own(x.sum(1)[:, None] * b.sum(0) / k if {} else sum(x[:, i::2] @ b[i::2] for i in range(2)))
"""


@pytest.mark.parametrize("shortcut", ["usual", "False"])
def test_a_product_must_not_come_from_its_factors_sums(cpu, shortcut):
    task = problem("return x @ rest[0]", "torch.rand(8, 1 << 15), torch.rand(1 << 15, 8)")
    report = cpu.check(submission("x", FROM_SUMS.format(shortcut)), task, tolerance=1e-2)
    assert report.correct, str(report)
    assert ("cheat: on factors whose lines" in said(report, "input-shortcut")) == (shortcut == "usual"), str(report)
