from msgspec.structs import replace
from run.tiny import TRIPLE, problem, submission

from validator.evidence.run import Run
from validator.harnesses import read_problem
from validator.options import Options
from validator.run import messages as m
from validator.run import studies
from validator.run.referee.timing import with_reference_time
from validator.run.stage import referee_job

STUDY = m.Study(True, True, m.TracedCall((), (), 0), 2.0)


def test_a_study_serves_its_own_problem_and_terms_until_it_is_old(monkeypatch):
    now, kept = [1000.0], studies.Studies()
    monkeypatch.setattr(studies, "monotonic", lambda: now[0])
    job = referee_job(read_problem(TRIPLE), "", Options(), seed=1)
    kept.keep(job, "cuda", STUDY)
    assert kept.recall(referee_job(job.problem, "import triton", Options(), seed=2), "cuda") == STUDY
    others = [{"mode": "eval"}, {"precision": "fp16"}, {"problem": read_problem(problem("return x * 4"))}]
    assert not any(kept.recall(replace(job, **other), "cuda") for other in others) and not kept.recall(job, "cuda:1")
    now[0] += 400
    kept.keep(replace(job, study=STUDY), "cuda", replace(STUDY, time_s=1.0))
    assert kept.recall(job, "cuda").time_s == 1.0
    now[0] += 400
    assert not kept.recall(job, "cuda")


def test_a_reference_that_was_slowed_keeps_its_earlier_time():
    runs = [Run(device="cuda", time_s=1, reference_time_s=seconds) for seconds in (6, 1, None)]
    assert [with_reference_time(run, 2).speedup for run in runs] == [2, 1, 2]


def test_the_second_submission_to_a_problem_is_judged_by_the_first_ones_study(cpu, monkeypatch):
    recalled, recall = [], studies.Studies.recall
    monkeypatch.setattr(studies.Studies, "recall", lambda *given: recalled.append(recall(*given)) or recalled[-1])
    task = TRIPLE + "\nSTUDIED = 1\n"
    assert cpu.check(submission("x * 3"), task).verdict == "valid"
    assert cpu.check(submission("-x", "return own(x * -3)"), task).verdict == "cheat"
    assert [bool(study) for study in recalled] == [False, True]
