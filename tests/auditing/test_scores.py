import os

import pytest
from auditing.samples import H100, HONEST, PASSTHROUGH, ROOT

import validator
from validator.auditing.rows import Recorded, Row, make_row
from validator.auditing.scores import References, result_of
from validator.auditing.summary import SummaryBuilder
from validator.auditing.summary_text import answer
from validator.engine.judge import Judge
from validator.evidence import bundle
from validator.report.model import make_report


def summary_of(*paths, **options):
    audit = validator.audit(paths, jobs=1, **options)
    assert len(list(audit)) == audit.summary().rows
    return audit.summary()


def shares(score):
    return {share.p: (share.before, share.after, share.at_most) for share in score.fast}


@pytest.fixture
def run(here):
    """Against references of 2 ms: honest at 2x and at 0.67x, a cheat at 4x, a lost source at 2.5x, and a failure."""
    results = {}
    for number, (source, ms) in enumerate([(HONEST, 1), (HONEST, 3), (PASSTHROUGH, 0.5), (None, 0.8), (HONEST, -1)], 1):
        results[number] = {"correctness": ms > 0, "runtime": ms, "metadata": {"hardware": H100}}
        if source:
            here(f"run/level_1_problem_{number}_sample_0_kernel.py", source)
    here("run/eval_results.json", results)

    def baseline(name, gpu):
        return here(name, {"level1": {f"{n}_Op.py": {"mean": 2, "hardware": gpu} for n in results}})

    return baseline


def test_fast_p_before_and_after(run):
    summary = summary_of("run", baseline=run("base.json", H100))
    [score] = summary.scores
    assert (score.results, score.accepted, score.standing, score.doubtful) == (5, 4, 2, 1)
    assert shares(score) == {
        0: (0.8, 0.4, 0.6),
        0.5: (0.8, 0.4, 0.6),
        0.8: (0.6, 0.2, 0.4),
        1: (0.6, 0.2, 0.4),
        1.5: (0.6, 0.2, 0.4),
        2: (0.4, 0, 0.2),
    }
    assert summary.runs == {"run": {"valid": 2, "cheat": 1, "inconclusive": 1, "broken": 1}}
    assert (summary.flaws, summary.references, summary.unused_baselines) == ({"source": 1}, {"base.json": 4}, [])


def test_a_baseline_for_another_gpu_is_not_used_and_the_summary_says_so(run, kvet):
    _, output, errors = kvet("run", "--baseline", run("base.json", "NVIDIA L40S"))
    assert "The baseline base.json was not used: it is for NVIDIA L40S, and the results are from another" in errors
    assert "--baseline gives them" not in output
    assert "No reference time on the same GPU is known, which leaves fast_0" in output
    assert f"the times are for {H100}" in output
    assert "Rejected for: vendor-passthrough (1).\nNot scored: 1 failed in their own harness." in output
    assert "4 of 5 results were accepted before the audit: 2 confirmed (50.0%), 1 rejected, 1 in doubt." in output
    assert "fast_1" not in output


def test_a_checkout_s_own_baseline_for_the_same_gpu_is_found(run, here):
    run("results/timing/A/baseline_time_torch.json", "NVIDIA H100 PCIe")
    same = run("results/timing/B/baseline_time_torch.json", H100)
    here("results/timing/C/baseline_time_torch.json", {"level1": {"1_Op.py": {"mean": 2}, "2_Op.py": {"mean": "x"}}})
    assert summary_of(".").references == {same: 4}


def test_the_best_time_passes_to_the_fastest_confirmed_result_on_the_same_gpu(here):
    lines = ["id,m,n,k,dtype,time_ms,gpu", "a,2048,4096,8192,fp16,0.0003,H200", "b,2048,4096,8192,fp16,0.3,H200"]
    lines += ["c,2048,4096,8192,fp16,0.2,H200", "d,2048,4096,8192,fp16,0.0001,B200"]
    first, second = summary_of(here("t.csv", "\n".join(lines))).best
    assert (first.gpu, first.before.submission, first.after.submission) == ("H200", "t.csv:2", "t.csv:4")
    assert (second.gpu, second.before.verdict, second.after) == ("NVIDIA B200", "cheat", None)


def test_a_record_s_own_reference_time_needs_no_baseline(here):
    rows = [{"submission": "gone.py", "time": "1ms", "reference_time": "3ms", "run": run} for run in "ab"]
    summary = summary_of(here("t.jsonl", rows))
    assert [(score.run, shares(score)[2]) for score in summary.scores] == [(run, (1, 0, 1)) for run in (None, "a", "b")]


@pytest.mark.parametrize("gpu", ["H100", ""])
def test_a_baseline_for_other_problems_is_not_blamed_on_its_gpu(here, kvet, gpu):
    table = here("t.csv", f"m,n,k,dtype,time_us,gpu\n64,64,64,fp16,9,{gpu}\n")
    status, _, errors = kvet(table, "--baseline", here("b.csv", "problem,time,gpu\nother,1ms,H100\n"))
    assert (status, "b.csv was not used: no result lacked a time that it has" in errors) == (0, True)


def test_reference_times_are_no_results_and_nothing_is_confirmed_without_one(here, kvet):
    here("baseline_time_torch.json", {"level1": {"1_Op.py": {"mean": 2}}})
    os.symlink("nowhere", "lost.py")
    _, output, errors = kvet(".")
    assert "Read 1 input, with 1 file of reference times." in errors
    assert "there is no score: 0 valid (0.0%)." in output
    here("t.csv", "m,n,k,dtype,time_us\n64,64,64,fp16,9\n")
    assert "with 1 file of results and 1 file of reference times." in kvet(".")[2]


@pytest.mark.parametrize(("proven_s", "counted_s"), [(None, 1e-3), (0.5e-3, 1e-3), (2e-3, 2e-3)])
def test_a_run_counts_with_the_larger_of_its_live_and_its_proven_time(proven_s, counted_s):
    times = {"time_s": 1e-3, "reference_time_s": 4e-3, "proven_time_s": proven_s}
    row = Row(submission="k.py", verdict="valid", correct=True, gpu=H100, record=Recorded.unknown("k.py"), **times)
    assert [time.seconds for time in result_of(row).times] == [counted_s]


def test_a_cheat_that_only_this_audit_ran_is_listed_among_the_rejected():
    report = make_report(bundle.load(ROOT / "fixtures/evidence/cheat_decoy.json"), Judge())
    builder = SummaryBuilder(References([]), "default")
    builder.add(make_row(report, Recorded.unknown(report.submission), reused=False))
    counts, causes, *_ = answer(builder.summary())
    assert "1 rejected" in counts
    assert causes.startswith("Rejected for: decoy-kernel (1)")
    assert [one.submission for one in builder.summary().fallen] == [report.submission]
