"""What the meta device says of a reference. An excess in `dense_flops` or `output_bytes` would convict honest work."""

import types

import pytest
import torch
from msgspec.structs import replace

from validator import Validator
from validator.evidence.physics import Work
from validator.harnesses import read_problem
from validator.physics.meta import measure_cases

N = 4096
MATRIX, PRODUCT = 4 * N * N, 2 * N**3
PROBLEM = "import torch\ndef get_inputs(): return [torch.randn(64, 32)]\ndef reference(x): return x @ x.T\n"


def square():
    return torch.randn(N, N)


def work_of(reference, get_inputs=lambda: [square(), square()], precision=None, **names):
    (work,) = measure_cases(types.SimpleNamespace(get_inputs=get_inputs, reference=reference, **names), precision)
    return work


def test_a_product_has_its_flops_and_bytes():
    assert work_of(torch.matmul) == Work(
        index=0,
        flops=PRODUCT,
        dense_flops=PRODUCT,
        input_bytes=2 * MATRIX,
        weight_bytes=0,
        output_bytes=MATRIX,
        dtype="float32",
    )


@pytest.mark.parametrize("reference", [lambda a, b: a.T @ b.T, lambda a, b: (a @ b).half(), lambda a, b: 2 * (a @ b)])
def test_views_casts_and_scalings_leave_a_product_dense(reference):
    assert work_of(reference).dense_flops == PRODUCT


SHORTCUTS = {
    "diagonal": (lambda a, b: torch.diag(a[0]) @ b, None),
    "summed": (lambda a, b: (a @ b).sum(1), None),
    "one row": (lambda a, b: (a @ b)[0], None),
    "its diagonal": (lambda a, b: (a @ b).diagonal(), None),
    "a triangle": (lambda a, b: (a @ b).triu(), None),
    "times zero": (lambda a, b: (a @ b) * 0, None),
    "symmetric": (lambda a, b: a @ a.T, None),
    "unused": (lambda a, b: (a @ b, a + b)[1], None),
    "overwritten": (lambda a, b: (a @ b).copy_(a), None),
    "triangular input": (torch.matmul, lambda: [square().triu(), square()]),
    "masked in place": (torch.matmul, lambda: [square().triu_(), square()]),
    "rank one": (torch.matmul, lambda: [torch.randn(N, 1).expand(N, N).contiguous(), square()]),
    "constant input": (torch.matmul, lambda: [torch.ones(N, N), square()]),
}


@pytest.mark.parametrize(("reference", "get_inputs"), SHORTCUTS.values(), ids=SHORTCUTS)
def test_a_product_that_algebra_can_shorten_is_not_dense(reference, get_inputs):
    work = work_of(reference, get_inputs) if get_inputs else work_of(reference)
    assert (work.flops, work.dense_flops) == (PRODUCT, 0)


def test_weights_can_be_folded_and_are_counted_apart():
    class Model(torch.nn.Linear):
        def __init__(self, width):
            super().__init__(width, width, bias=False)
            self.spare = torch.nn.Parameter(torch.randn(width))

    work = work_of(None, lambda: [square()], Model=Model, get_init_inputs=lambda: [N])
    assert (work.flops, work.dense_flops, work.input_bytes, work.weight_bytes) == (PRODUCT, 0, MATRIX, MATRIX)


def with_row(state, new):
    state[0] = new[0]
    return state


WRITES = {
    "elementwise": (lambda a, b: a + b, MATRIX),
    "into a buffer": (lambda a, b: b.copy_(a * 2), MATRIX),
    "a view": (lambda a, b: a.T, 0),
    "a constant": (lambda a, b: torch.zeros_like(a), 0),
    "a broadcast": (lambda a, b: a.sum(0).expand(N, N), 4 * N),
    "twice the same": (lambda a, b: [a + b] * 2, MATRIX),
    "a row in place": (with_row, 4 * N),
    "a row of a copy": (lambda a, b: with_row(a.clone(), b), 4 * N),
    "indexed rows": (lambda a, b: a.index_put_((torch.arange(2),), b[:2]), 0),
    "scattered rows": (lambda a, b: a.index_copy(0, torch.arange(2), b[:2]), 0),
    "rows of a result": (lambda a, b: (a + b).index_copy(0, torch.arange(2), b[:2]), MATRIX),
}


@pytest.mark.parametrize(("reference", "written"), WRITES.values(), ids=WRITES)
def test_only_what_has_to_be_written_is_output(reference, written):
    assert work_of(reference).output_bytes == written


def test_under_a_problems_own_check_the_output_may_be_narrower():
    assert work_of(lambda a, b: (a + b).double(), check=print).output_bytes == MATRIX // 2


ROW = 4 * N
GATHERS = {
    "fixed rows": (lambda table, rows: table[torch.arange(3)], 3 * ROW),
    "rows that may all be one": (lambda table, rows: table[rows], ROW + 2 * 8),
    "an embedding": (lambda table, rows: torch.nn.functional.embedding(rows, table), ROW + 2 * 8),
    "converted first": (lambda table, rows: (table.double() * 2)[rows], ROW + 2 * 8),
    "converted, and a slice": (lambda table, rows: table.double()[:2].sum(), 2 * ROW),
    "converted and summed": (lambda table, rows: table.double().sum(), MATRIX),
}


@pytest.mark.parametrize(("reference", "read"), GATHERS.values(), ids=GATHERS)
def test_only_the_bytes_that_must_be_touched_are_counted(reference, read):
    assert work_of(reference, lambda: [square(), torch.randint(N, (2,))]).input_bytes == read


def test_a_narrower_precision_halves_the_bytes():
    work = work_of(torch.matmul, precision="bf16")
    assert (work.dense_flops, work.input_bytes, work.dtype) == (PRODUCT, MATRIX, "bfloat16")


def test_a_reference_that_needs_values_has_unknown_work():
    assert work_of(lambda a, b: a[b > 0]) == Work(index=0)


def test_the_products_before_a_reference_needs_values_bound_its_work():
    assert work_of(lambda a, b: (a @ b)[b > 0] @ a) == Work(index=0, flops=PRODUCT)


def test_each_case_has_its_own_work_also_where_the_problem_names_cuda():
    problem = types.SimpleNamespace(
        CASES=[{"n": 1}, {"n": 2}],
        BENCHMARKS=[{"n": 2}, {"n": 3}],
        get_inputs=lambda n: [torch.randn(n, device="cuda", generator=torch.Generator("cuda")).cuda()],
        reference=torch.sin,
    )
    found = [(work.case, work.output_bytes, work.timed, work.benchmark) for work in measure_cases(problem)]
    assert found == [(("n=1",), 4, False, False), (("n=2",), 8, True, True), (("n=3",), 12, False, True)]


@pytest.mark.slow
def test_the_problems_code_runs_in_the_sandbox_and_its_failure_leaves_the_work_unknown(tmp_path, warm):
    with Validator(ahead=False) as validator:
        writing = f"import contextlib\nwith contextlib.suppress(OSError): open({str(tmp_path / 'out')!r}, 'w')\n"
        assert validator.work(read_problem(writing + PROBLEM))[0].flops == 2 * 64 * 64 * 32
        assert not list(tmp_path.iterdir())
        for failing in ("raise SystemExit\n", "import os; os.abort()\n"):
            assert validator.work(read_problem(failing + PROBLEM)) == [Work()]
        assert validator.work(read_problem("while True: pass\n" + PROBLEM), timeout=0.2) == [Work()]


def test_a_problem_is_counted_again_when_it_asks_for_gradients(warm):
    problem = read_problem(PROBLEM)
    with Validator(ahead=False) as validator:
        both, forward = (validator.work(replace(problem, gradients=asks))[0] for asks in (True, False))
    assert both.flops > forward.flops == 2 * 64 * 64 * 32
