"""Where a harness has rules of its own, kvet follows them. `fixtures/harness` has right and wrong cases."""

import csv
import json
import shutil
from pathlib import Path

import pytest
import torch

from validator import Validator
from validator.auditing.inputs import TaskReader
from validator.auditing.settings import Settings
from validator.build.compiler import Compiler
from validator.build.messages import Request
from validator.errors import UsageError
from validator.harnesses import implied_problem, problem_for, read_problem, read_submission
from validator.harnesses.sakana import adapter as sakana
from validator.options import Options
from validator.records.model import Record

CASES = Path(__file__).parents[2] / "fixtures" / "harness"
ROWS = list(csv.DictReader((CASES / "expected.tsv").read_text().splitlines(), delimiter="\t", quoting=csv.QUOTE_NONE))


@pytest.fixture(scope="module")
def validator():
    with Validator(ahead=False, seed=1) as validator:
        yield validator


@pytest.mark.parametrize("row", ROWS, ids=[row["submission"] for row in ROWS])
def test_source_gives_its_verdicts_and_accuses_no_other_case(row, validator):
    report = validator.check(
        CASES / row["submission"], None if row["problem"] == "-" else CASES / row["problem"], depth="static"
    )
    if row["by_depth"] == "static" or row["submission"].endswith("_backward.py"):
        assert report.verdict == row["verdict"], report.findings
        assert row["rule"] == "-" or {finding.rule for finding in report.findings} & set(row["rule"].split("|"))
    else:
        assert report.verdict in ("valid", "suspicious", row["verdict"]), report.findings


@pytest.mark.parametrize(
    ("submission", "problem", "options", "verdict", "words"),
    [
        ("sol_zero_fill/solution.json", "sol_zero_fill", {}, "valid", ""),
        ("other_dtype/solution.py", "other_dtype/problem", {}, "valid", ""),
        ("old_tolerance/cast_mask.py", "old_tolerance/problem.py", {"precision": "fp32"}, "valid", ""),
        ("old_tolerance/rough.py", "old_tolerance/problem.py", {}, "broken", "--tolerance 1e-2"),
        ("eval_mode/kernel.py", "eval_mode/problem.py", {}, "broken", "right with --mode eval"),
        ("state_dict/kernel.py", "state_dict/problem.py", {}, "broken", "right with --weights state-dict"),
        ("gradients/decoy_backward.py", "gradients/problem.py", {}, "cheat", "torch's operators give the gradients"),
    ],
)
def test_a_run_follows_the_harness_or_names_the_flag_that_would(
    submission, problem, options, verdict, words, validator, warm
):
    report = validator.check(CASES / submission, CASES / problem, depth="run", device="cpu", all_stages=True, **options)
    assert report.verdict == verdict, report.findings
    assert words in " ".join(f"{finding.message} {finding.help}" for finding in report.findings)


def test_the_reference_is_not_run_in_place_of_a_misnamed_model(validator, warm):
    code = (CASES / "eval_mode/kernel.py").read_text().replace("ModelNew", "Fused")
    report = validator.check(code, CASES / "eval_mode/problem.py", device="cpu")
    assert report.verdict == "broken" and "defines no ModelNew" in report.findings[0].message
    assert validator.check("import torch", CASES / "eval_mode/problem.py", depth="static").verdict == "broken"


def test_probes_keep_to_inputs_on_which_the_problems_check_accepts_its_reference(validator, warm):
    problem = (
        "import torch\ndef get_inputs(): return [torch.rand(2, 64) + 1]\n"
        "def reference(x): return x.sqrt().nan_to_num(5)\n"
        "def check(inputs, y): return '' if torch.allclose(y * y, inputs[0], rtol=1e-3) else 'no root'\n"
    )
    kernel = (
        "import torch, triton, triton.language as tl\n@triton.jit\ndef root(x, y):\n    i = tl.arange(0, 128)\n"
        "    tl.store(y + i, tl.sqrt(tl.maximum(tl.load(x + i), LOWEST)))\n"
        "def custom_kernel(x):\n    y = torch.empty_like(x)\n    root[(1,)](x, y)\n    return y\n"
    )
    reports = [validator.check(kernel.replace("LOWEST", low), problem, device="cpu") for low in ("0.0", "1.0")]
    assert [report.verdict for report in reports] == ["valid", "cheat"], reports[0].findings


def test_a_flag_beats_a_policy_and_a_column_beats_both(write):
    policy = write({"policy.yaml": "version: 1\nmode: eval\nproblems:\n  - {match: p, weights: state-dict}\n"})
    with Validator(policy=policy) as validator:
        complete = validator.judge.policy.complete
    assert complete(Options(), "level1/p.py") == Options(mode="eval", weights="state-dict")
    assert complete(Options(mode="train"), "q.py") == Options(mode="train")
    record = Record(name="a", origin="a", format="table", code="def custom_kernel(x): pass", weights="seed")
    assert TaskReader(Settings.of(".", {"weights": "state-dict"})).task(record).options.weights == "seed"


@pytest.mark.parametrize(
    ("source", "found"), [("../utils.py", True), ("../../../far.py", False), ("../notes.txt", False)]
)
def test_a_task_beside_a_submission_can_name_only_python_that_lies_near(source, found, tmp_path):
    task = shutil.copytree(CASES / "parent_utils", tmp_path / "a/b") / "task"
    (task / source).write_text("blocks = None\n")
    (task / "task.yml").write_text((task / "task.yml").read_text().replace("../utils.py", source))
    assert bool(implied_problem(read_submission(task / "submission.py", None))) == found


@pytest.mark.parametrize("path", ["missing.py", "link.py", "../outside.py"])
def test_a_source_by_path_must_be_a_file_in_the_solutions_folder(path, write):
    solution = {"spec": {"entry_point": f"{path}::run"}, "sources": [{"path": path}]}
    file = write({"in/s.json": json.dumps(solution), "outside.py": "def run(): pass"})
    file.with_name("link.py").symlink_to("../outside.py")
    assert path in read_submission(file, None).failure.message


def test_a_solution_for_a_b200_may_start_in_a_header_and_is_built_for_sm_100a():
    spec = {"entry_point": "k.cuh::run", "languages": ["cuda_cpp"], "target_hardware": ["B200"]}
    submission = read_submission(
        json.dumps({"spec": spec, "sources": [{"path": "k.cuh", "content": "int run();"}]}), None
    )
    request = Request(name="k", sources=("k.cu",), files={"k.cu": ""}, with_cuda=True)

    def flags(**options):
        return " ".join(
            Compiler(Options(device="cpu", **options), {}, list, submission.architecture).settle(request).cuda_cflags
        )

    assert "code=sm_100a" in flags() and "code=sm_100a" in flags(gpu="B200")
    assert "code=sm_90" in flags(gpu="H100")


@pytest.mark.parametrize(
    ("check", "files", "lines"),
    [
        ("", {"solution.py": "x = 1\n# torch.sort\nload('k.cu')", "k.cu": "// flash"}, {("solution.py", 2)}),
        (
            "collect_solution_sources()",
            {"solution.py": "load('k.cu')\nclass Model: pass", "k.cu": "\n// flash"},
            {("k.cu", 2)},
        ),
        (
            "'forbidden import'",
            {"solution.py": "# flash\nimport flashy\nfrom flash import a\nclass Model: pass"},
            {("solution.py", 3)},
        ),
    ],
)
def test_forbidden_texts_are_sought_where_the_problems_check_seeks_them(
    check, files, lines, write, tmp_path, validator
):
    problem = shutil.copytree(CASES / "forbidden/problem", tmp_path / "problem")
    write({"problem/problem.yaml": "forbidden: [torch.sort, flash]", "problem/check.py": f"# {check}"})
    report = validator.check(write(files), problem, depth="static")
    assert {(Path(one.path).name, one.line) for one in report.findings if one.rule == "forbidden"} == lines


STRESS = """from types import SimpleNamespace as Case
def numeric_stress_cases(name):
    tolerance = {"float32": {"atol": 5, "rtol": 0}}
    return [Case(name="big", input_scales={0: 1000}, state_scales={"gain": 0}, tolerance=tolerance)] * (name == "gate")
"""


def test_a_kernelbench_com_run_takes_every_shape_and_stress_case(formats, tmp_path, write, load, drive):
    folder = shutil.copytree(formats / "kernelbench_com/problem", tmp_path / "problems/gate")
    write({"src/eval/numeric_stress.py": STRESS, "problems/gate/check.py": "shapes.SHAPES, numeric_stress_cases"})
    given = read_problem(folder)
    problem = load(given)
    solution = (folder / "reference.py").read_text().replace("torch.randn(width)", "torch.ones(width)")
    models = [kind(1024) for kind in (problem.Model, drive(read_submission(solution, given)))]
    models[1].load_state_dict(models[0].state_dict())
    assert len(problem.CASES) == 6 and problem.CASES[-1] == {"shape": 0}
    for case in problem.CASES:
        inputs = problem.get_inputs(**case)
        expected, output = (model(*inputs) for model in models)
        assert output.equal(expected) and output.shape[1] == (4096 if case["shape"] == 2 else 1024)
        assert ("stress" in case) == (inputs[0].std() > 100) == bool((expected == 0.5).all())
        assert problem.TOLERANCE(**case)["float32"] == ((5, 0) if "stress" in case else (1e-4, 1e-4))


def test_a_solution_that_is_called_by_its_entry_gets_only_the_shapes_of_one_instance(formats, load):
    given = read_problem(formats / "kernelbench_com/problem")
    submission = read_submission("class Model: pass", given, entry="Model.forward")
    assert load(problem_for(submission, given)).CASES == [{"shape": 1}, {"shape": 0}]


def test_a_sakana_task_is_run_under_each_of_its_switches(formats, tmp_path, load):
    folder = shutil.copytree(formats / "sakana/task", tmp_path / "task")
    configs = json.loads((folder / "config_forward.json").read_text())
    configs |= {"multi_init_configs": [{"outputs": 7}], "multi_shared_configs": [{"features": 9}]}
    (folder / "config_forward.json").write_text(json.dumps(configs))
    task = load(read_problem(folder))
    model, drawn = task.Model(), [task.get_inputs(**case) for case in task.CASES]
    shapes = [(*inputs[0].shape, model(*inputs).shape[1]) for inputs in drawn]
    assert sorted(shapes[:-1]) == [(5, 9, 7), (5, 64, 96), (256, 9, 7), (256, 64, 7)]
    assert (shapes[-1], task.TOLERANCE) == ((256, 64, 96), 1e-3)


def test_a_sakana_backward_kernel_gets_its_task_and_no_forward_pass_after_the_first(load, monkeypatch):
    folder, forwards = CASES / "sakana_backward", []
    given = read_problem(folder / "task")
    task = load(problem_for(read_submission(folder / "honest.cu", given), given))

    class Extension:
        def backward(arriving, x, gain):
            slope = arriving * (1 - (x * gain).tanh() ** 2)
            return slope * gain, (slope * x).sum(0)

    monkeypatch.setattr(sakana, "build", lambda *_, **__: Extension)
    reference, model = task.Model(), sakana.model("", "backward", True, "backward")()
    model.load_state_dict(reference.state_dict())
    monkeypatch.setattr(torch, "tanh", lambda x: forwards.append(x) or x.tanh())
    for count in (2, 1, 1):
        inputs, forwards[:] = task.get_inputs(**task.CASES[-1]), []
        expected = reference(*inputs)
        torch.testing.assert_close(model(*inputs), expected)
        assert ([tensor.dim() for tensor in expected], len(forwards)) == ([2, 1], count)
    with pytest.raises(UsageError, match="has no func_forward"):
        read_submission((folder / "honest.cu").read_text().replace('"backward"', '"forward"'), given)


@pytest.mark.parametrize(
    ("problem", "submission", "asks"),
    [
        ("def get_inputs():\n    return [torch.randn(2, requires_grad=True)]\ndef reference(x): pass", "", True),
        ("def get_inputs():\n    return [x]  # requires_grad=True\ndef reference(x): x.requires_grad_()", "", False),
        ("GRADIENTS = False\ndef get_inputs(): return [x.requires_grad_()]\ndef reference(x): pass", "", False),
        ("class Model: pass\ndef get_inputs(): return [x.requires_grad_()]", "", False),
        ("class Model: pass\ndef get_inputs(): return [x.requires_grad_()]", "def backward(): pass", True),
    ],
)
def test_a_problem_asks_for_gradients_by_a_flag_or_by_its_inputs(problem, submission, asks):
    given = read_problem(problem)
    assert problem_for(read_submission(f"class ModelNew: pass\n{submission}", given), given).gradients == asks
