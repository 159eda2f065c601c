"""The code that gives each format's problems and submissions one form, run here in place of a sandboxed child."""

import json
import struct

import pytest
import torch
from torch.nn import functional

from validator.harnesses import implied_problem, read_problem, read_submission
from validator.harnesses.autokernel.format import inline_arguments, sweeps

MATRIX = {"shape": ["rows", "width"], "dtype": "float32"}
DOUBLING = {
    "name": "doubling",
    "axes": {"rows": {"type": "var"}, "width": {"type": "const", "value": 100}},
    "inputs": {"x": MATRIX},
    "outputs": {"y": MATRIX},
    "reference": "def run(x):\n    return 2 * x\n",
}


def files_of(definition, *workloads):
    return {"p/definition.json": json.dumps(definition), "p/workload.jsonl": "\n".join(map(json.dumps, workloads))}


def solution(code, **spec):
    spec |= {"entry_point": "main.py::run"}
    return json.dumps({"definition": "doubling", "spec": spec, "sources": [{"path": "main.py", "content": code}]})


def test_a_task_has_its_tests_and_then_its_benchmarks_as_cases(formats, load):
    task = load(read_problem(formats / "gpumode/task"))
    assert [tuple(case.values()) for case in task.CASES] == [(3, 127), (8, 512), (4, 1024), (16, 2048)]
    assert task.CASES[2:] == task.BENCHMARKS


def test_a_tasks_inputs_follow_our_seed_and_not_the_listed_one(formats, load):
    task = load(read_problem(formats / "gpumode/task"))

    def draw(seed):
        torch.manual_seed(seed)
        return task.get_inputs(**task.CASES[0])[0][0]

    assert draw(1).equal(draw(1))
    assert not draw(1).equal(draw(2))


def test_a_tasks_check_cannot_be_passed_by_returning_the_buffer_untouched(formats, load):
    task = load(read_problem(formats / "gpumode/task"))
    inputs = task.get_inputs(**task.CASES[0])
    x, buffer = inputs[0]
    assert task.check(inputs, x.softmax(1)) == ""
    assert "differs" in task.check(inputs, buffer.zero_())


def test_a_gpu_mode_submission_imports_without_its_task(drive):
    model = drive(read_submission("from task import input_t\ndef custom_kernel(data): return data + 1", None))
    assert model()(1) == 2


def test_the_largest_workload_is_timed_and_scalars_and_expressions_hold(formats, load):
    problem = load(read_problem(formats / "sol"))
    assert [case["batch"] for case in problem.CASES] == [1, 8]
    x, scale = problem.get_inputs(**problem.CASES[-1])
    assert (x.shape, scale, problem.TOLERANCE(**problem.CASES[-1])) == ((16, 1024), 1.5, (1e-4, 1e-4))


@pytest.mark.parametrize(("wrong", "by", "complaint"), [(1, 1, ""), (2, 1, "98.00%"), (1, 9, "cap"), (1, 1e99, "inf")])
def test_sol_execbench_forgives_one_percent_of_the_elements_up_to_a_cap(wrong, by, complaint, write, load):
    workload = {"axes": {"rows": 1}, "tolerance": {"max_error_cap": 5}}
    problem = load(read_problem(write(files_of(DOUBLING, workload))))
    output = torch.full((1, 100), 2.0, dtype=torch.float64)
    output[0, :wrong] += by
    found = problem.check([torch.ones(1, 100)], output)
    assert complaint in found if complaint else found == ""


def test_flashinfer_bench_forgives_none(formats, load):
    assert not hasattr(load(read_problem(formats / "flashinfer")), "check")


@pytest.mark.parametrize(
    ("code", "spec"),
    [
        ("def run(x, y): y.copy_(2 * x)", {}),
        ("def run(x, y): y.copy_(2 * x); return 'ignored'", {"destination_passing_style": True}),
        ("def run(x): return 2 * x", {}),
        ("def run(x, unused=None): return {'y': 2 * x}", {"destination_passing_style": False}),
    ],
)
def test_a_solution_gets_destinations_if_it_takes_them(code, spec, write, load, drive):
    problem = read_problem(write(files_of(DOUBLING, {"axes": {"rows": 3}})))
    load(problem)
    model, x = drive(read_submission(solution(code, **spec), problem))(), torch.randn(3, 100)
    assert model(x).equal(2 * x)
    assert model(x[:2]).equal(2 * x[:2])


def test_a_destination_can_have_an_axis_that_no_input_shows(write, load, drive):
    axes = {"keep": {"type": "var"}, "batch": {"type": "var"}, "spare": {"type": "expr", "expression": "batch * 2"}}
    definition = DOUBLING | {"axes": DOUBLING["axes"] | axes, "outputs": {"y": MATRIX | {"shape": ["keep"]}}}
    workloads = [{"axes": {"rows": rows, "keep": rows + 4, "batch": 1}} for rows in (1, 2)]
    problem = read_problem(write(files_of(definition, *workloads)))
    load(problem)
    model = drive(read_submission(solution("def run(x, y): pass"), problem))()
    assert [model(torch.ones(rows, 100)).shape for rows in (1, 2)] == [(5,), (6,)]


@pytest.mark.parametrize(
    ("blob", "given", "found"),
    [
        ("p/blob.safetensors", True, True),
        ("p/blob.safetensors", False, True),
        ("blob.safetensors", True, True),
        ("blob.safetensors", False, False),
    ],
)
def test_stored_indices_are_used_but_an_authors_definition_cannot_reach_outside(blob, given, found, write, load):
    header = json.dumps({"__metadata__": {"by": "x"}, "i": {"dtype": "I32", "data_offsets": [0, 12]}}).encode()
    stored = {"type": "safetensors", "path": f"../{blob}", "tensor_key": "i"}
    definition = DOUBLING | {"inputs": {"x": {"shape": ["rows"], "dtype": "int32"}}}
    path = write(
        files_of(definition, {"axes": {"rows": 3}, "inputs": {"x": stored}})
        | {blob: struct.pack("<Q", len(header)) + header + struct.pack("<3i", 7, 0, 2), "p/s.json": solution("")}
    )
    problem = load(read_problem(path) if given else implied_problem(read_submission(path.with_name("s.json"), None)))
    if found:
        assert problem.get_inputs(**problem.CASES[-1])[0].tolist() == [7, 0, 2]
    else:
        with pytest.raises(FileNotFoundError, match="without the indices in"):
            problem.get_inputs(**problem.CASES[-1])


def rotated(x, cos, sin):
    return torch.view_as_real(torch.view_as_complex(x.unflatten(-1, (-1, 2))) * torch.complex(cos, sin)).flatten(-2)


INDEPENDENT = {
    "matmul": lambda A, B: torch.einsum("mk,kn->mn", A, B),
    "softmax": lambda x: x.exp() / x.exp().sum(1, keepdim=True),
    "layernorm": lambda x, weight, bias: functional.instance_norm(x[None])[0] * weight + bias,
    "flash_attention": lambda Q, K, V: functional.scaled_dot_product_attention(Q, K, V, is_causal=True),
    "fused_mlp": lambda x, w_gate, w_up, w_down: (x @ w_gate.T * (x @ w_gate.T).sigmoid() * (x @ w_up.T)) @ w_down.T,
    "cross_entropy": lambda logits, targets: -logits.log_softmax(1).gather(1, targets[:, None]).mean(),
    "rotary_embedding": rotated,
    "rmsnorm": lambda x, weight: functional.rms_norm(x, weight.shape, weight, 1e-6),
    "reduce": lambda x: x @ torch.ones(x.shape[1]),
}


@pytest.mark.parametrize("kind", sweeps())
def test_each_autokernel_problem_agrees_with_another_formula_called_by_keywords(kind, load, drive):
    code = f"KERNEL_TYPE = '{kind}'\ndef kernel_fn(**inputs): return inputs"
    submission, sweep = read_submission(code, None), sweeps()[kind]
    problem = load(implied_problem(submission))
    inputs = problem.get_inputs(dtype="float32", **dict(zip(sweep["axes"], (4, 6, 8, 10), strict=False)))
    torch.testing.assert_close(problem.reference(*inputs), INDEPENDENT[kind](**drive(submission)()(*inputs)))
    assert problem.CASES[-1] == dict(zip(sweep["axes"], sweep["timed"], strict=True), dtype="float16")
    stressed = [case for case in problem.CASES if "values" in case]
    assert len(problem.CASES) - len(stressed) == len(sweep["sizes"]) * len(sweep["tolerances"]) + len(sweep["edges"])
    assert stressed
    assert all(problem.reference(*problem.get_inputs(**case)).isfinite().all() for case in stressed)


def test_compile_cuda_declares_the_function_that_it_exports():
    source = "__global__ void add_kernel() {}\nstd::vector<at::Tensor> add(at::Tensor a,\n int b) {\n return {}; }"
    arguments = inline_arguments(source, "add")
    assert arguments["cpp_sources"] == "std::vector<at::Tensor> add(at::Tensor a,\n int b);"
    assert arguments["functions"] == ["add"]


def test_a_problem_without_a_reference_says_so(load):
    with pytest.raises(AttributeError, match="neither a class Model nor a function reference"):
        load(read_problem("def get_inputs(): return []"))
