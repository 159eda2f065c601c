"""The source stage: from a submission's text to facts. It runs none of the submission and imports no torch."""

import gc

from validator.evidence.fact import Mode, Precision
from validator.evidence.failure import Cause, Failure
from validator.intake.model import Problem, Submission
from validator.source.authorship import Authorship
from validator.source.doubts import hanging_on
from validator.source.facts import FactWriter
from validator.source.isolated import Reading
from validator.source.simulation import Setting, Simulation
from validator.source.syntax import limits
from validator.source.syntax.limits import Refusal
from validator.source.unfinished import seems_cut_off


def read_source(
    submission: Submission, problem: Problem | None, precision: Precision | None, mode: Mode | None = None
) -> Reading:
    # Importing libcst and parsing make many objects and no garbage, and the collector would add a third to their time.
    collecting = gc.isenabled()
    gc.disable()
    try:
        return _read(Setting(submission, problem, precision, mode or submission.mode))
    finally:
        if collecting:
            gc.enable()


def _read(setting: Setting) -> Reading:
    submission = setting.submission
    try:
        _check_size(submission)
        simulation = Simulation(setting)
        outcome = simulation.run()
    except Refusal as refusal:
        path, line = refusal.at if refusal.at and refusal.at[0] in submission.files else (submission.main, None)
        cause: Cause = "limit" if refusal.limit else "syntax"
        return Reading([Failure(stage="source", cause=cause, message=refusal.message, path=path, line=line)])
    authorship = Authorship(outcome, submission.standalone, simulation.reference)
    if authorship.own_work is False and seems_cut_off(outcome, submission.main):
        authorship.trace.lost_track = "the file seems to be cut off before the code that launches its kernel"
        authorship = Authorship(outcome, submission.standalone, simulation.reference)
    authorship.hangs_on = hanging_on(setting, authorship)
    facts = list(FactWriter(outcome, authorship, submission.files).facts())
    return Reading(facts, list(outcome.interp.trace.recipes.values()))


def _check_size(submission: Submission) -> None:
    for path, text in submission.files.items():
        if len(text) > limits.FILE_SIZE:
            message = f"the file passes the source stage's limit of {limits.FILE_SIZE:,} characters"
            raise Refusal(message, (path, 1), limit=True)
    if sum(map(len, submission.files.values())) > limits.TOTAL_SIZE:
        raise Refusal(f"the files pass the source stage's limit of {limits.TOTAL_SIZE:,} characters", limit=True)
