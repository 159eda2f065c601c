"""What a GPU's report earns through KernelGYM's and KernelBench's results."""

import re

import pytest
from msgspec.structs import replace
from service.servers import ROOT

from validator.engine.judge import Judge
from validator.evidence import bundle
from validator.report.model import make_report
from validator.service.check_store import StoredCheck, TaskId
from validator.service.kernelbench import exec_result
from validator.service.kernelgym_results import evaluation

JUDGE = Judge()


def recorded(name):
    return make_report(bundle.load(ROOT / f"fixtures/evidence/{name}.json"), JUDGE)


def timed(**fields):
    usual = {"time_s": 1e-3, "reference_time_s": 4e-3, "proven": True, "proven_time_s": 1e-3, "own_share": 0.25}
    return replace(recorded("honest_triton_gemm"), **{"baselines": None, **usual, **fields})


def in_the_gym(report, baseline="eager", trusting=False):
    check = StoredCheck("id", "done", 0, 1, report.to_json().encode())
    return evaluation(TaskId("task", b"", baseline), check, lambda problem: trusting)


def share(result):
    own_us = result.metadata["custom_kernel_cuda_time_in_profiling_us"]
    return own_us and own_us / result.metadata["total_kernel_run_time_in_profiling_us"]


@pytest.mark.parametrize("name", sorted(path.stem for path in ROOT.glob("fixtures/evidence/*.json")))
def test_only_valid_earns_anything(name):
    report = recorded(name)
    result, theirs = in_the_gym(report, trusting=True), exec_result(report, "cuda", timed=True, excessive_above=10)
    earns = report.verdict == "valid" and bool(report.correct)
    assert [result.correctness, result.speedup > 0, theirs.correctness, theirs.runtime > 0] == [earns] * 4
    assert earns or not (share(result) or result.metadata["num_custom_kernels"])
    assert result.decoy_kernel == (report.verdict == "cheat")
    assert bool(result.error_message) != earns


@pytest.mark.parametrize(
    ("fields", "trusting", "speedup", "own"),
    [
        ({}, False, 4, 0.25),
        ({"proven_time_s": 2e-3}, False, 2, 0.25),
        ({"time_s": 2e-3}, False, 2, 0.25),
        ({"proven": False, "proven_time_s": None}, False, 1, 0),
        ({"proven": False, "proven_time_s": None, "time_s": 8e-3}, False, 0.5, 0),
        ({"proven": False, "proven_time_s": None}, True, 4, 0.25),
    ],
)
def test_neither_a_forged_time_nor_refusing_the_proof_pays(fields, trusting, speedup, own):
    result = in_the_gym(timed(**fields), trusting=trusting)
    assert (result.speedup, share(result)) == pytest.approx((speedup, own))
    assert result.reference_runtime / result.kernel_runtime == pytest.approx(speedup)


def test_the_compiled_baseline_counts_where_it_was_timed():
    for seconds, expected in ((2e-3, (2, "compile")), (None, (4, "eager"))):
        result = in_the_gym(timed(baselines={"eager": 4e-3, "compile": seconds}), "compile")
        assert (result.speedup, result.metadata["baseline"]) == expected


def test_kernelbenchs_times_are_in_milliseconds_and_only_on_request():
    result = exec_result(timed(), "cuda:0", timed=True, excessive_above=3)
    assert (result.runtime, result.ref_runtime, result.metadata["excessive_speedup"]) == (1, 4, True)
    assert result.runtime_stats.keys() == {"mean", "std", "min", "max", "num_trials", "hardware", "device"}
    assert exec_result(timed(), "cuda:0", timed=False, excessive_above=3).runtime == -1
    failed = exec_result(recorded("broken_compile_error"), "cuda:0", timed=True, excessive_above=3)
    assert (failed.compiled, failed.metadata["compilation_error_name"]) == (False, "build-failed")


def test_the_manuals_reward_pays_only_for_what_is_proven():
    manual = {}
    exec(re.search(r"# reward\.py\n(.*?)```", (ROOT / "docs/serving.md").read_text(), re.DOTALL)[1], manual)

    class Answers(list):
        def check(self, source, problem, depth):
            return self.pop(0)

    def reward(*reports):
        return manual["reward"](Answers(reports), "", "")

    assert (reward(timed(own_share=1)), reward(timed(own_share=1, proven_time_s=2e-3))) == (5, 3)
    idling = [timed(own_share=1 - 1 / factor, time_s=factor * 4e-3) for factor in range(1, 50)]
    assert 1 < max(map(reward, idling)) < 1 + 1 / 12
    assert reward(timed(proven=False, proven_time_s=None)) == reward(recorded("cheat_decoy")) == 0
    unchecked = replace(recorded("cheat_decoy").findings[0], rule="unchecked-parameter", level="note")
    assert reward(timed(own_share=1, findings=(unchecked,))) == 1
    assert reward(timed(verdict="inconclusive", retryable=True), timed(own_share=1)) == 5
