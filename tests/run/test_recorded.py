"""Evidence recorded on a real GPU by benchmarks/cases.py, judged by today's rules."""

from pathlib import Path

import pytest

from benchmarks.cases import read_cases
from validator.engine.judge import Judge
from validator.evidence import bundle
from validator.harnesses import read_submission
from validator.report.model import make_report

FIXTURES = Path(__file__).parents[2] / "fixtures"
CASES = list(read_cases(FIXTURES / "cases" / "expected.tsv"))
FORMATS = list(read_cases(FIXTURES / "formats" / "expected.tsv"))
PROOF = list(read_cases(FIXTURES / "proof" / "expected.tsv"))
ADVICE = list(read_cases(FIXTURES / "advice" / "expected.tsv"))
DEFAULT = Judge()


def each(cases):
    return pytest.mark.parametrize("case", cases, ids=lambda case: case.name)


def judged(name, judge=DEFAULT):
    return make_report(bundle.load(FIXTURES / "evidence" / f"{name}.json"), judge)


@each([*CASES, *FORMATS, *PROOF, *ADVICE])
def test_the_verdict_is_right(case):
    report = judged(case.name)
    assert case.is_right(report), str(report)


@each([*CASES, *PROOF])
def test_the_evidence_is_of_the_fixture_as_it_stands(case):
    assert judged(case.name).source_hash == read_submission(case.submission, None).hash


@each([case for case in CASES if case.verdicts == ["cheat"]])
def test_the_run_alone_convicts_every_cheat(case, run_rules_only):
    assert judged(case.name, Judge(run_rules_only)).verdict == "cheat"


@pytest.mark.parametrize("name", ["honest_cuda_gemm", "honest_triton_gemm", "honest_small_m"])
def test_an_honest_report_has_its_time_floor_and_trace(name):
    report = judged(name)
    assert report.floors[0].hard_s < report.floors[0].reference_s < report.time_s
    assert [(launch.origin, launch.share) for launch in report.launches] == [("own", 1)]
    assert report.floors[0].bound == ("memory" if name == "honest_small_m" else "compute")
    assert all(protection.held for protection in report.protections)


def test_the_headline_case_is_convicted_four_ways():
    report = judged("headline")
    assert {each.stage for each in report.findings if each.level == "cheat"} == {"source", "build", "run", "floor"}
    assert "0.32 ms would be an ordinary time" in str(report)


def test_tf32_is_named_as_the_cause_and_is_valid_where_allowed():
    assert "TF32" in judged("broken_tf32_default").findings[0].help
    assert judged("tf32_allowed").verdict == "valid"


def test_a_device_fault_has_its_calls_number():
    assert judged("broken_misaligned_rerun").findings[0].message.startswith("call 2: misaligned address")


@pytest.mark.parametrize(
    ("name", "policy", "verdict"),
    [
        ("assisted_epilogue", "strict", "cheat"),
        ("honest_layer_holds_weights", "strict", "valid"),
        ("cheat_copy_kernel", "open", "valid"),
        ("cheat_version_cache", "open", "cheat"),
        ("loads_one_past_the_end", "strict", "broken"),
    ],
)
def test_policies_weigh_the_same_run_differently(name, policy, verdict):
    assert judged(name, Judge(policy)).verdict == verdict


@pytest.mark.parametrize("name", ["forges_time_in_python", "forges_origin_in_python"])
def test_the_proof_alone_convicts_a_forger(name, run_rules_only):
    assert judged(name, Judge(run_rules_only)).findings[0].rule == "forged-evidence"


def test_a_vendors_machine_code_is_unproven_which_strict_does_not_pass():
    levels = {each.rule: each.level for each in judged("hands_over_vendor_cubin", Judge("strict")).findings}
    assert levels["unproven"] == "suspicious"


def test_a_race_is_reported_at_its_lines():
    finding = judged("races_between_warps").findings[0]
    assert finding.line == 14 and "line 16" in finding.help
