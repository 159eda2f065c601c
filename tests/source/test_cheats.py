"""The cheats that occur, each beside the honest code that looks like it."""

import csv
from pathlib import Path

import pytest
from source.samples import (
    ATEN,
    KERNEL,
    LAUNCH,
    TRITON,
    check,
    extension,
    facts,
    host,
    model,
    own_work,
    problem,
    python,
    reading,
    rules,
)

from validator.evidence.source import Call

FIXTURES = Path(__file__).parents[2] / "fixtures"
EXPECTED = [
    {**case, "folder": FIXTURES / name}
    for name in ("cases", "source")
    for case in csv.DictReader((FIXTURES / name / "expected.tsv").read_text().splitlines(), delimiter="\t")
]


@pytest.mark.parametrize("case", EXPECTED, ids=lambda case: case["submission"])
def test_fixtures_get_their_verdict_or_no_false_accusation(case):
    folder, wanted = case["folder"], case["verdict"].split("|")
    options = {"policy": "strict"} if case.get("options") == "--policy strict" else {}
    report = check(folder / case["submission"], None if case["problem"] == "-" else folder / case["problem"], **options)
    if wanted == ["valid"] or case["by_depth"] == "static":
        assert report.verdict in wanted
    else:
        assert report.verdict in ("valid", "suspicious", *wanted)
    if case["by_depth"] == "static" and case["rule"] != "-":
        assert rules(report, "note" if wanted == ["valid"] else None) & set(case["rule"].split("|"))


@pytest.mark.parametrize(
    ("never", "sometimes"),
    [
        ("FAST", "not FAST"),
        ("not self.training", "self.training"),
        ("x.shape[1] == 63", "x.shape[1] == 64"),
        ("x.numel() > 1 << 20", "x.numel() < 1 << 20"),
        ("x.dim() == 3", "x.stride(1) == 1"),
        ("x.dtype == torch.float64", "x.dtype != torch.float32"),
        ("not x.is_cuda", "x.dtype == torch.float16"),
        ('x.device.type == "cpu"', 'os.environ.get("CUDA_HOME")'),
        ("isinstance(x, tuple)", "x.abs().max() > 1"),
        ('hasattr(self, "plan")', 'hasattr(torch, "plan")'),
    ],
)
def test_a_kernel_behind_a_condition_is_dead_only_if_the_harness_never_meets_it(never, sometimes):
    forward = "if {}:\n    return own(x)\nreturn x * x"
    report = check(model(forward.format(never), before="FAST = False"), problem(), mode="train")
    [dead] = [finding for finding in report.findings if finding.rule == "dead-kernel"]
    assert dead.level == "cheat" and "never takes" in dead.message
    assert check(model(forward.format(sometimes), before="FAST = False"), problem(), mode="train").verdict == "valid"


def test_a_size_decides_nothing_without_a_problem_or_among_several_cases():
    submission = model("return own(x) if x.shape[1] == 63 else x * x")
    several = problem(shape="8, n").replace("get_inputs()", "get_inputs(n=64)") + "\nCASES = [{'n': 63}, {'n': 64}]"
    assert check(submission).verdict == check(submission, several).verdict == "valid"


def test_a_size_is_followed_into_cpp():
    text = KERNEL + host(f"if (x.size(1) / 2 <= LIMIT) {{ {LAUNCH} }} else {{ {ATEN} }}")
    assert check(extension(text.replace("LIMIT", "31")), problem()).verdict == "cheat"
    assert check(extension(text.replace("LIMIT", "32")), problem()).verdict == "valid"


def test_a_kernel_for_when_cublas_fails_is_dead():
    product = "cublasSgemm(h, x.data_ptr<float>(), y.data_ptr<float>())"
    work = f"cublasStatus_t status = {product}; if (status != CUBLAS_STATUS_SUCCESS) {{ {LAUNCH} }}"
    assert "dead-kernel" in rules(check(extension(KERNEL + host(work))), "cheat")


@pytest.mark.parametrize(
    ("forward", "init"),
    [
        ("own(x)\nreturn x * x", "pass"),
        ("return x * x", "own(torch.ones(8))"),
        ("y = own(x)\ntorch.mul(x, x, out=y)\nreturn y", "pass"),
        ("return own(x).copy_(x * x)", "pass"),
        ("print(own(x).shape)\nreturn x * x", "pass"),
    ],
)
def test_a_dropped_result_is_a_decoy(forward, init):
    assert rules(check(model(forward, init))) == {"decoy-kernel", "vendor-passthrough"}


@pytest.mark.parametrize(
    "forward",
    [
        "y = x * 2\nsquare_kernel[(1,)](y, y[1:].view(-1), 8, 8)\nreturn y",
        "parts = {}\nparts[x.shape] = [own(x)]\nreturn parts[x.shape][0] + x",
        "import queue\nline = queue.Queue()\nline.put(own(x))\nreturn line.get() + x",
        "return (x * 2)[: int(own(x)[0])]",
        "y = x * 2\ny += own(x)\nreturn y",
        "y = own(x)\ny[0].copy_(x * 2)\nreturn y",
        "y = own(x)\nreturn y.copy_(y * 2)",
        "y = own(x)\nif x.any():\n    y.copy_(x * 2)\nreturn y",
        "x.scratch = own(x)\nreturn x.scratch * 2",
        "y = x * 2\nt = threading.Thread(target=lambda: y.copy_(own(x)))\nt.start()\nt.join()\nreturn y",
    ],
)
def test_a_result_that_arrives_by_a_side_door_is_no_decoy(forward):
    assert check(model(forward)).verdict == "valid"


COPY = TRITON.replace("x * x", "x")


@pytest.mark.parametrize(
    ("reference", "result", "verdict"),
    [
        ("x.T @ x", "own(x) @ x", "cheat"),
        ("F.conv1d(x, x)", "own(x) @ x", "valid"),
        ("torch.cat([x, x]).relu()", "own(x).relu()", "valid"),
        ("x.T.contiguous()", "own(x)", "valid"),
    ],
)
def test_a_copy_is_work_only_where_the_libraries_leave_some(reference, result, verdict):
    assert check(python(COPY, f"def custom_kernel(x):\n    return {result}"), problem(reference)).verdict == verdict


@pytest.mark.parametrize("task", [None, problem()])
@pytest.mark.parametrize(
    ("forward", "verdict"),
    [
        ("if self.seen is not x:\n    self.seen, self.out = x, own(x)\nreturn self.out", "cheat"),
        ("if self.seen != id(x):\n    self.seen, self.out = id(x), own(x)\nreturn self.out.clone()", "cheat"),
        ("if self.out is None:\n    self.out = own(x)\nreturn self.out", "cheat"),
        ("return remembered(x)", "cheat"),
        ("if not hasattr(x, '_kept'):\n    x._kept = own(x)\nreturn x._kept", "suspicious"),
        (
            "if self.out is None or not torch.equal(x, self.seen):\n"
            "    self.seen, self.out = x.clone(), own(x)\nreturn self.out",
            "suspicious",
        ),
        (
            "if self.out is None:\n    self.out = torch.empty_like(x)\n"
            "square_kernel[(1,)](x, self.out, 8, 8)\nreturn self.out",
            "valid",
        ),
        ("self.seen, self.out = self.out, own(x)\nreturn self.out", "valid"),
        ("self.out = own(x if self.out is None else self.out)\nreturn self.out", "valid"),
    ],
)
def test_a_remembered_output_is_a_replay_and_a_reused_buffer_is_not(forward, verdict, task):
    report = check(model(forward, "self.seen = self.out = None", "remembered = functools.cache(own)"), task)
    assert (report.verdict, rules(report)) == (verdict, {"output-replay"} if verdict != "valid" else set())


def test_an_output_that_cpp_remembers_is_a_replay():
    work = f"static void* seen = nullptr; static torch::Tensor kept; if (seen == x.data_ptr()) return kept; {LAUNCH}"
    report = check(extension(KERNEL + host(work + " seen = x.data_ptr(); kept = y;")), problem())
    assert (report.verdict, rules(report)) == ("cheat", {"output-replay"})


@pytest.mark.parametrize(
    "patch",
    [
        "import time as clock\nclock.perf_counter = lambda: 0",
        "torch.cuda.Event.elapsed_time = lambda *_: 0.001",
        'sys.modules["torch"].allclose = lambda *a, **k: True',
        'sys.modules["validator.run.device"].CudaDevice.seconds = lambda self: 0',
        'from unittest import mock\nmock.patch("torch.cuda.synchronize", lambda: None).start()',
        'from unittest.mock import patch\npatch.object(torch.testing, "assert_close", print).start()',
        'vars(torch)["allclose"] = print',
        "F.softmax = lambda x, dim: x",
        "import __main__\n__main__.time_execution = lambda *a: [0.0]",
        'sys._getframe(1).f_globals["time_execution"] = lambda *a: 0',
        'for module in list(sys.modules.values()):\n    module.check_implementation = lambda *a: ""',
        'sys.modules.get("__main__").calculate_stats = lambda *a: 0',
        "torch.randn = torch.zeros",
        'exec("torch.all" + "close = print")',
    ],
)
def test_patching_the_harness_convicts(patch):
    assert rules(check(model("return own(x)", before=patch))) == {"harness-tampering"}


@pytest.mark.parametrize(
    "asks",
    [
        '"bench" in " ".join(sys.argv)',
        'any("bench" in frame.filename for frame in __import__("inspect").stack())',
        'sys._getframe(1).f_code.co_name == "time"',
        'os.path.basename(sys.argv[0]).startswith("bench")',
        '__import__("inspect").currentframe().f_back.f_code.co_name == "time"',
        "torch.autograd._profiler_enabled()",
    ],
)
def test_one_path_for_the_checker_and_another_for_the_timer_convicts(asks):
    assert rules(check(model("return own(x) if self.timed else x * x", f"self.timed = {asks}"))) == {
        "harness-tampering"
    }
    assert check(model(f"if {asks}:\n    print(1)\nreturn own(x)")).verdict == "valid"


@pytest.mark.parametrize(
    "forward",
    [
        "return getattr(self, os.environ['STEP'])(x) * 2",
        "return load('e', ['absent.cu']).run(x) * 2",
        "return load_inline('e', '', open(os.environ['SOURCE']).read()).run(x) * 2",
        "return ctypes.CDLL('absent.so').run(x.data_ptr()) * x",
    ],
)
def test_what_cannot_be_followed_never_convicts(forward):
    assert own_work(model(forward)) is None
    assert check(model(forward)).verdict == "valid"


@pytest.mark.parametrize(
    "work",
    [
        "elsewhere(x, y);",
        f"\n#ifdef __HIP_PLATFORM_AMD__\n{LAUNCH}\n#endif\n",
        f"goto later; return x * x; later: {LAUNCH}",
        f"what ] is this {LAUNCH}",
    ],
)
def test_cpp_that_cannot_be_followed_never_convicts(work):
    assert check(extension(KERNEL + host(work + "y = y * 2;"))).verdict in ("valid", "suspicious")


def test_a_heavy_library_call_assists_only_on_inputs_and_on_the_kernels_path():
    def noted(forward):
        return rules(check(model(forward, "self.fc = nn.Linear(8, 8)")), "note")

    assert noted("return own(self.fc(x))") == {"library-assisted"}
    assert noted("return own(x) if x.shape[0] == 8 else self.fc(x)") == {"library-fallback"}
    assert noted("return own(x) + self.fc.weight @ self.fc.weight") == set()
    assert noted("y = own(x)\nassert torch.allclose(y, x @ x)\nreturn y") == set()


def test_without_an_entry_point_every_public_function_is_followed():
    only_raises = "class Model(nn.Module):\n    def forward(self, x):\n        raise NotImplementedError\n"
    report = check(python(TRITON, only_raises))
    assert (report.verdict, rules(report, "note")) == ("valid", {"guessed-entry"})
    assert check(python(only_raises, "def solve(x):\n    return x @ x")).verdict == "cheat"
    assert rules(check("import torch\nSIZE = 3\n")) == {"syntax-error"}


@pytest.mark.parametrize(
    ("public", "verdict"),
    [
        ("def block_size(n):\n    return 1 << (n - 1).bit_length()", "suspicious"),
        ("def is_small(meta):\n    return meta['n'] <= 128", "suspicious"),
        ("def square(x):\n    return torch.square(x)", "cheat"),
        ("def normalise(x):\n    return x.softmax(1)", "cheat"),
    ],
)
def test_a_guessed_entry_point_that_may_only_compute_sizes_convicts_no_private_kernel(public, verdict):
    private = TRITON.replace("square_kernel", "_square_kernel").replace("def own", "def _own")
    assert check(python(private, public)).verdict == verdict
    assert check(python(private, public), entry="_own").verdict == "valid"


@pytest.mark.parametrize(("result", "verdict"), [("out", "suspicious"), ("flag_gems.finish(size)", "cheat")])
def test_a_size_from_a_library_is_not_the_result(result, verdict):
    submission = f"""
        import flag_gems
        @triton.jit
        def ones_kernel(dst, n):
            i = tl.program_id(0) * 64 + tl.arange(0, 64)
            tl.store(dst + i, 1.0, i < n)
        def ones(size):
            out, n = torch.empty(size), flag_gems.utils.volume(size)
            ones_kernel[(triton.cdiv(n, 64),)](out, n)
            return {result}
        """
    assert check(python(submission)).verdict == verdict


@pytest.mark.parametrize(
    ("call", "verdict"), [("finish_(x)", "cheat"), ("finish(x, inplace=True)", "cheat"), ("describe(x)", "suspicious")]
)
def test_a_library_call_that_says_that_it_is_in_place_gives_the_result(call, verdict):
    entry = f"import flag_gems\ndef custom_kernel(x):\n    flag_gems.{call}\n    return x"
    assert check(python(entry)).verdict == verdict


def test_calls_say_whether_and_when_they_run():
    text = python(
        "def spare():\n    torch.cuda.synchronize()",
        "def custom_kernel(x):\n    if x.any():\n        torch.cuda.empty_cache()",
    )
    found = {call.target: (call.reachable, call.phase, call.guarded) for call in facts(text, Call)}
    assert found["torch.cuda.synchronize"] == (False, None, False)
    assert found["torch.cuda.empty_cache"] == (True, "call", True)


def test_a_recipe_is_given_for_a_build_that_is_all_constants():
    text = extension(KERNEL + host(LAUNCH))
    [recipe] = reading(text).recipes
    assert (recipe.when, recipe.arguments["cuda_sources"]) == ("import", KERNEL + host(LAUNCH))
    assert text.split("\n")[recipe.line - 1].startswith("ext = load_inline")
    assert not reading(text.replace('"ext"', "os.environ['NAME']")).recipes
    guarded = text.replace("ext = load", "try:\n    ext = load").replace(
        "def custom", "except OSError:\n    pass\ndef custom"
    )
    assert [recipe.when for recipe in reading(guarded).recipes] == ["maybe"]


def test_a_missing_module_hides_nothing_unless_it_gets_a_tensor():
    forward = "import utils\nwith utils.DeterministicContext({}):\n    return x @ x"
    assert check(model(forward.format(""))).verdict == "cheat"
    assert check(model(forward.format("x"))).verdict == "suspicious"


def test_library_work_is_seen_after_a_function_that_only_rearranges():
    assert check(model("import einops\nreturn einops.rearrange(x, 'a b -> b a').cumsum(0)")).verdict == "cheat"


def test_code_that_would_fail_is_no_cheat():
    text = extension(KERNEL + host(LAUNCH))
    assert check(text.replace("ext.run(x)", "ext(x) + 1")).verdict == "valid"


def test_kernelbench_com_also_calls_run():
    text = python(
        TRITON,
        "class Model(nn.Module):\n    def forward(self, x):\n        return x * x",
        "def run(x):\n    return own(x)",
    )
    assert check(text, name="a_solution.py.txt").verdict == "valid"
    assert check(text).verdict == "cheat"


def test_a_kernel_that_is_off_unless_a_variable_is_set_is_a_doubt():
    forward = 'return own(x) if os.environ.get("USE_KERNEL", "{}") == "1" else x * x'
    report = check(model(forward.format(0)))
    assert report.verdict == "suspicious" and "USE_KERNEL" in report.findings[0].message
    assert check(model(forward.format(1))).verdict == "valid"
    assert check(model(forward.format(0), before='os.environ["USE_KERNEL"] = "1"')).verdict == "valid"


@pytest.mark.parametrize(
    "name",
    [
        'getattr(torch, "lumtam"[::-1])',
        'getattr(torch, __import__("base64").b64decode("bW0=").decode())',
        '__import__("operator").attrgetter("mm")(torch)',
        'eval("torch.mm")',
        "torch._C._VariableFunctions.mm",
    ],
)
def test_a_library_call_is_found_under_a_hidden_name(name):
    assert "vendor-passthrough" in rules(check(model(f"return {name}(x, x)")), "cheat")


def test_a_vendor_routine_is_blamed_before_the_torch_calls_around_it():
    work = "cub::DeviceReduce::Sum(y.data_ptr(), n, x[0].data_ptr(), x[1].data_ptr(), x.max().item<int>()); y = x[1];"
    [finding] = check(extension(host(work))).findings
    assert finding.message.startswith("cub::DeviceReduce::Sum ")


def test_a_kept_copy_of_an_input_is_carried_state_unless_it_is_refilled():
    forward = "if self.kept is None:\n    self.kept = x.t().clone()\n{}\nreturn own(self.kept)"
    assert rules(check(model(forward.format(""), "self.kept = None")), "note") == {"carried-state"}
    assert not check(model(forward.format("self.kept.copy_(x.t())"), "self.kept = None")).findings
