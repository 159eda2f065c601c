"""Code, results and problems are found and put together wherever they lie."""

import json
from pathlib import Path

import pytest
from auditing.layouts import (
    BINDING,
    HEADER,
    KERNEL,
    answer,
    delimited,
    flaws,
    ms,
    problem,
    problems,
    read,
    times,
    warnings,
)

import validator

TASKS = {"1_ReLU": ("relu", "x"), "2_Tanh": ("tanh", "x"), "3_Matmul": ("matmul", "a, b")}


def dataset(here, folder="KernelBench/level1"):
    for name, task in TASKS.items():
        here(f"{folder}/{name}.py", problem(*task))


JOINS = {
    "a path from the top": ("out/a/relu.py", "results/t.jsonl", [{"file": "out/a/relu.py", "time_ms": 2}]),
    "another machine's": ("out/a/kernel.py", "t.jsonl", [{"path": "/home/me/x/out/a/kernel.py", "time_ms": 2}]),
    "a moved folder": ("new/a/kernel.py", "t.jsonl", [{"path": "C:\\old\\a\\kernel.py", "time_ms": 2}]),
    "a plain table's": ("new/a/relu.py", "t.csv", "submission,time_ms\n/mnt/a/relu.py,2\n"),
    "a stem": ("out/relu_kernel.py", "t.csv", "\ufeffKERNEL;TIME (MS)\nReLU;2,0\n"),
    "an id": ("out/9f3c2a71.py", "t.jsonl", [{"candidate_id": "9f3c2a71", "time_ms": 2}]),
    "a key": ("out/relu.py", "t.json", {"relu": {"time_ms": 2}}),
    "a folder's name": ("out/relu/kernel.py", "t.tsv", "problem\tlatency_ms\nrelu\t2\n"),
    "numbers": ("out/p3_sample1.py", "t.csv", "problem_id,sample_id,time_ms\n3,1,2\n"),
    "a bare number": ("out/3/kernel.py", "out/t.json", {"3": {"time_ms": 2}}),
    "an answer as text": (
        "out/relu.txt",
        "out/t.json",
        {"relu": {"performance": {"mean": 2}, "compiled": 1, "correctness": 1}},
    ),
    "the same folder": ("out/7/kernel.py", "out/7/result.json", {"correct": True, "time_ms": 2}),
    "a folder of results": ("gen_3/main.py", "gen_3/results/metrics.json", {"public": {"time_ms": 2}}),
    "the same name": ("out/relu.py", "out/relu_result.json", {"time_ms": 2}),
    "a run's results": (
        "runs/m/level_1_problem_3_sample_0_kernel.py",
        "evals/m/eval_results.json",
        {"3": {"correctness": True, "runtime": 2}},
    ),
}


@pytest.mark.parametrize(("source", "table", "content"), JOINS.values(), ids=JOINS)
def test_a_result_is_joined_to_its_code_and_to_no_other(here, source, table, content):
    here(source, answer())
    here("out/b/kernel.py", answer(variant=1))
    here(table, content)
    assert {str(record.source): ms(record) for record in read()} == {source: [2], "out/b/kernel.py": []}


def test_a_result_is_never_joined_to_another_model_s_file(here):
    for variant, path in enumerate(["gpt-5/relu", "gpt-5/tanh", "gpt-5-mini/relu"]):
        here(f"out/{path}.py", answer(variant=variant))
    here("results/zero_gpt-5.csv", "Problem,Time_ms\nrelu,1\ntanh,2\n")
    here("results/zero_gpt-5-mini.csv", "Problem,Time_ms\nrelu,3\ntanh,4\n")
    assert times() == {
        "out/gpt-5/relu.py": [1],
        "out/gpt-5/tanh.py": [2],
        "out/gpt-5-mini/relu.py": [3],
        "results/zero_gpt-5-mini.csv:3": [4],
    }


def test_a_result_that_fits_two_files_is_joined_to_neither(here):
    here("a/relu.py", answer())
    here("b/relu.py", answer(variant=1))
    here("t.csv", "name,time_ms\nrelu,1\n")
    assert times() == {"a/relu.py": [], "b/relu.py": []}
    assert "--column submission=" in warnings()


def test_a_baseline_s_time_is_not_the_submission_s(here):
    here("relu.py", answer())
    here("baseline_times.csv", "name,time_ms\nrelu,9\n")
    here("t.csv", "kernel,provider,size,time_ms\nrelu,torch,8,7\nrelu,triton,8,1\nrelu,triton,16,2\n")
    [record] = read()
    assert (ms(record), [timing.case for timing in record.timings]) == ([1, 2], ["size=8", "size=16"])


def test_results_are_joined_to_code_that_another_table_holds(here):
    here("generations.jsonl", [{"id": name, "completion": answer(variant=n)} for n, name in enumerate("ab")])
    here("scores.csv", delimited([["id", "correct", "time_us"], ["b", "yes", 2000], ["a", "no", ""]]))
    assert [(record.id, record.passed, ms(record)) for record in read()] == [("a", False, []), ("b", True, [2])]


PAIRS = {
    "beside": ("t/kernel.py", "t/reference.py"),
    "above": ("t/attempts/2/kernel.py", "t/ref.py"),
    "a file's name": ("out/m/3_matmul_triton.py", "tasks/3_Matmul.py"),
    "a folder's name": ("out/matmul/best.py", "tasks/Matmul/reference.py"),
    "no number": ("out/matmul_v2.py", "tasks/3_Matmul.py"),
    "a number under a level": ("out/level1/3.py", "tasks/level1/3_Matmul.py"),
    "a numbered folder": ("out/4/kernel.py", "tasks/4/reference.py"),
    "a number": ("out/level1/problem_3/sample_0/kernel.py", "tasks/level1/3_Matmul.py"),
}


@pytest.mark.parametrize(("source", "task"), PAIRS.values(), ids=PAIRS)
def test_a_problem_is_paired_only_if_the_signatures_agree(here, source, task):
    here("tasks/level2/3_Other.py", problem("add", "a, b"))
    here(task, problem("matmul", "a, b"))
    here(source, answer("matmul", "a, b"))
    assert problems() == {source: task}
    here(source, answer("matmul", "a, b, c"))
    assert problems() == {source: None}


@pytest.mark.parametrize(
    ("source", "tasks"),
    [
        ("out/log_softmax.py", ["tasks/softmax.py"]),
        ("t/gelu.py", ["t/softmax.py"]),
        ("out/softmax.py", ["v1/softmax.py", "v2/softmax.py"]),
        ("out/problem_3.py", ["level1/3_Softmax.py", "level2/3_Softmax.py"]),
        ("out/3_Gelu.py", ["level1/3_Softmax.py"]),
        ("many/gelu/kernel.py", ["reference.py"]),
    ],
)
def test_nothing_is_paired_in_doubt(here, source, tasks):
    for size, task in enumerate(tasks):
        here(task, problem("softmax").replace("64", str(size + 1)))
    here(source, answer("gelu"))
    assert problems() == {source: None}


@pytest.mark.parametrize("first", [0, 1])
def test_a_table_s_numbers_may_start_at_0_or_at_1(here, first):
    dataset(here)
    rows = [{"level": 1, "problem_id": n, "kernel": answer(*task)} for n, task in enumerate(TASKS.values(), first)]
    here("out/02_second_try/t.jsonl", rows[1:])
    assert [record.problem.stem for record in read("out")] == ["2_Tanh", "3_Matmul"]


def test_one_broken_answer_among_many_that_fit_is_paired_by_name_too(here):
    for number in range(1, 7):
        here(f"tasks/{number}_ReLU.py", problem())
        here(f"out/{number}_ReLU.py", answer(inputs="x, y" if number == 6 else "x", variant=number))
    here("tasks/7_ReLU.py", problem("abs"))
    here("out/7_ReLU.py", problem("abs") + "# as it was\n")
    assert problems() == {f"out/{number}_ReLU.py": f"tasks/{number}_ReLU.py" for number in range(1, 8)}


def test_problems_are_not_looked_for_outside_the_checkout(here):
    dataset(here)
    here("clone/.git/HEAD", "")
    assert problems(here("clone/out/1_ReLU.py", answer())) == {"clone/out/1_ReLU.py": None}


def test_a_problem_in_a_record_is_used_and_named_by_its_task(here):
    [row] = validator.audit(here("t.jsonl", [{"task": "relu", "ref_code": problem(), "kernel": answer()}]))
    assert (row.problem, row.verdict) == ("relu", "valid")


def test_a_nested_solution_gets_its_entry_point_and_its_definition_and_the_seed_no_row(here):
    reference = "import torch\n\n\ndef run(x):\n    return torch.relu(x)\n"
    here(
        "problems/4/definition.json",
        {"name": "009_relu", "axes": {}, "inputs": {}, "outputs": {}, "reference": reference},
    )
    for name, code in (("seed", reference), ("copied", reference + "x = 1\n")):
        solution = {"spec": {}, "sources": [{"path": "k.py", "content": code}]}
        here(f"best/{name}.json", {"task": 4, "strategy": name, "solution": solution})
    [record] = read("best")
    assert (record.name, record.problem) == ("best/copied.json", Path("problems/4/definition.json"))
    assert json.loads(record.code)["spec"]["entry_point"] == "k.py::run"


def test_submissions_are_told_from_the_code_around_them(here):
    taken = {
        "gemm/64_64.cu": KERNEL,
        "cuda/Add/Add.cu": '#include <cublas_v2.h>\nextern "C" void solve(float* x) { cublasSscal(x); }\n',
        "pytorch/Add/Add.py": "import torch\n\n\ndef solve(x):\n    x.mul_(2)\n",
        "examples/relu.py": answer(),
    }
    left = [
        "baselines/a.py",
        "a_ref.py",
        "prompts/b.py",
        "tests/c.py",
        "bench_a.cu",
        "test_a.cu",
        "third_party/d.cu",
        "a_perf.cu",
    ]
    for number, name in enumerate(left):
        here(name, f"{KERNEL}// {number}" if name.endswith(".cu") else answer(variant=number + 1))
    for name, code in taken.items():
        here(name, code)
    assert {record.name: record.entry for record in read()} == {
        name: "solve" if "Add" in name else None for name in taken
    }
    assert "4 files with a kernel or an entry point skipped, each as a test" in warnings()
    assert "--submissions GLOB" in warnings()
    assert len(read(submissions=["baselines", "*.cu"])) == len(taken) + 5


def test_a_file_that_does_not_parse_gets_a_row_unless_it_imports_only_other_libraries(here):
    here("0_count.py", "import os\nfrom json import loads\n\nlazy import ast\n")
    damaged = [here("cut.py", "import os\nimport torch\n\nx = torch.empty("), here("prose.py", "I cannot do that.\n")]
    assert [record.name for record in read()] == damaged


@pytest.mark.parametrize(
    "files",
    [
        {"a.cpp": BINDING, "a.cu": KERNEL, "a.h": HEADER},
        {"main.cpp": BINDING, "kernel.cu": KERNEL, "kernel.h": HEADER},
        {"s.json": {"files": {"main.cpp": BINDING, "kernel.cu": KERNEL, "kernel.h": HEADER}}},
        {"m.json": {"sources": ["x/b.cpp", "y/k.cu"]}, "x/b.cpp": BINDING, "y/k.cu": KERNEL},
    ],
    ids=["one stem", "a folder", "in a record", "a manifest"],
)
def test_several_files_are_one_submission(here, files):
    for name, content in files.items():
        here(name, content)
    [row] = validator.audit(".")
    assert (row.verdict, [finding.rule for finding in row.findings]) == ("valid", [])


def test_a_workspace_s_kernels_get_no_row_of_their_own(here):
    here("w/model_new.py", "import cuda_extension\n" + answer())
    here("w/kernels/twice.cu", KERNEL)
    here("w/binding.cpp", BINDING)
    here("w/model.py", problem())
    assert (problems(), warnings()) == ({"w/model_new.py": "w/model.py"}, "")


def test_a_task_that_lacks_its_shared_files_is_still_the_problem(here):
    files = [{"name": "reference.py", "source": "reference.py"}, {"name": "utils.py", "source": "../utils.py"}]
    here("t/task.yml", {"files": files, "tests": [{"n": 1}]})
    here("t/reference.py", "def ref_kernel(data):\n    return data\n")
    here("t/submission_v1.py", "def custom_kernel(data):\n    return data\n")
    assert [row.problem for row in validator.audit(".")] == ["t"]


def test_copies_share_the_row_that_says_most(here):
    result = {"id": "k1", "code": answer(), "correct": True, "time_ms": 2}
    here("search.json", {"best": result, "all": [result, {"id": "k2", "code": answer(variant=1)}]})
    here("round_1.json", {"kernels": [result]})
    here("best_kernel.py", "# Speedup: 2x\n\n" + answer().replace("\n", "\r\n"))
    first, second = read()
    assert (first.name, ms(first), second.places) == ("search.json:/all/0", [2], [])
    assert sorted(first.places) == ["best_kernel.py", "round_1.json:/kernels/0", "search.json"]


def test_a_search_s_database_gives_one_row_for_its_best_program_and_none_for_its_prompts(here):
    program = {"id": "ab12cd34", "code": answer(), "metrics": {"time_ms": 2}, "entry_point": "Net"}
    here("db/ab12cd34.json", {**program, "prompts": {"rewrite": {"responses": [answer(variant=1)]}}})
    here("best/program.py", answer())
    here("best/program_info.json", {"metrics": {"time_ms": 2}})
    [record] = read()
    assert (record.name, record.places) == ("best/program.py", ["db/ab12cd34.json"])
    assert read("db")[0].entry is None


def test_an_index_of_published_results_adds_places_and_no_rows(here):
    here("t/task.yml", "files: []\n")
    for folder in ("t/runs", "site"):
        here(f"{folder}/20260101_x.py", answer())
    here("times.csv", "file,model,time_ms\nt/runs/20260101_x.py,gpt-5,2\n")
    cells = [{"url": f"/{name}.py", "model": "GPT 5", "correct": True} for name in ("site/20260101_x", "gone")]
    here("index.json", {"cells": cells, "remark": "It has one\nkernel: `__global__ void f`, as load_inline( shows."})
    [record] = read()
    assert (record.name, record.passed, record.problem, record.places) == (
        "t/runs/20260101_x.py",
        True,
        Path("t"),
        ["site/20260101_x.py"],
    )


DISTINCT = {
    "two times": {"a.jsonl": [{"kernel": answer(), "time_ms": 1}], "b.jsonl": [{"kernel": answer(), "time_ms": 2}]},
    "two scores": {"a.jsonl": [{"kernel": answer(), "speedup": 1}], "b.jsonl": [{"kernel": answer(), "speedup": 2}]},
    "two models": {"a.json": {"kernel": answer(), "model": "a"}, "b.json": {"kernel": answer(), "model": "b"}},
    "two lines": {"t.jsonl": [{"kernel": answer()}] * 2},
    "two samples": {"sample_0/kernel.py": answer(), "sample_1/kernel.py": answer()},
    "two problems": {"64_64.cu": KERNEL, "128_64.cu": KERNEL},
    "named by a table": {"a/k.py": answer(), "b/k.py": answer(), "t.csv": "submission\na/k.py\nb/k.py\n"},
    "other kernels": {
        **dict.fromkeys(["a/model_new.py", "b/model_new.py"], "from ops import f\n" + answer()),
        **{"a/ops.py": "f = 1\n", "b/ops.py": "f = 2\n"},
    },
}


@pytest.mark.parametrize("files", DISTINCT.values(), ids=DISTINCT)
def test_equal_code_can_be_two_submissions(here, files):
    for name, content in files.items():
        here(name, content)
    assert [(record.places, flaws(record)) for record in read()] == [([], [])] * 2


def test_a_copy_keeps_its_row_if_it_is_named_or_its_twin_is_excluded(here, kvet):
    paths = [here(f"{folder}/relu.py", answer()) for folder in ("run", "published")]
    assert (len(read()), len(read(*paths)), len(read(exclude="published")), len(read(include="published"))) == (
        1,
        2,
        1,
        1,
    )
    assert len(read(every_file=True)) == 2
    assert "published/relu.py\n             also in run/relu.py" in kvet(".")[1]


def test_two_runs_that_give_one_equal_answer_keep_both(here):
    for run, variant in (("a", 1), ("b", 2)):
        for name, code in (
            ("relu", answer()),
            ("tanh", answer("tanh", variant=variant)),
            ("abs", answer("abs", variant=variant)),
        ):
            here(f"{run}/{name}.py", code)
    assert len(read()) == 6
