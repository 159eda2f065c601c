"""Runs the examples in rules and policies, for `kvet rules test`. Their source is analysed and never executed."""

from collections.abc import Iterator
from pathlib import Path

import msgspec

from validator.engine.examples import Example, examples_of, policy_examples
from validator.engine.judge import Judge, world_of_evidence
from validator.engine.policy_files import PolicyFile
from validator.engine.rule import Rule
from validator.engine.verdict import LEVELS, verdict_of
from validator.errors import UsageError
from validator.evidence.bundle import Evidence
from validator.evidence.fact import Mode, Precision
from validator.evidence.failure import Failure


def run_examples(rule: Rule) -> Iterator[str | None]:
    """For each example, what is wrong with it, or `None`. The rule is tried alone, at its own levels."""
    for example in examples_of(rule):
        complaint = _against_rule(rule, example)
        yield complaint and f"{example.node.file}:{example.node.line}: {rule.address}: this example {complaint}"


def run_policy_examples(file: PolicyFile, judge: Judge) -> Iterator[str | None]:
    """The same for a policy's own examples, which all rules judge together."""
    for example in policy_examples(file):
        complaint = _against_policy(judge, example)
        yield complaint and f"{example.node.file}:{example.node.line}: this example {complaint}"


def _evidence(example: Example) -> Evidence:
    keys = example.keys
    if keys.keys() <= {"facts", "policy", "level"}:
        return Evidence(submission="", facts=tuple(example.facts))
    from validator.harnesses import read_problem, read_submission
    from validator.source.reading import read_source

    def given(text_key: str, file_key: str) -> Path | str | None:
        return keys[file_key].path(file_key) if file_key in keys else example.text(text_key)

    task, source = given("problem", "problem_file"), given("cuda" if "cuda" in keys else "python", "file")
    problem = None if task is None else read_problem(task)
    if source is None:
        return Evidence(submission="", problem=problem.name if problem else None, facts=tuple(example.facts))
    name = None if "file" in keys else "example.cu" if "cuda" in keys else "example.py"
    submission = read_submission(source, problem, entry=example.text("entry"), name=name)
    precision = msgspec.convert(example.text("precision"), Precision | None)
    mode = msgspec.convert(example.text("mode"), Mode | None)
    read = [submission.failure] if submission.failure else read_source(submission, problem, precision, mode).facts
    return Evidence(
        submission=submission.name,
        source_hash=submission.hash,
        files=submission.files,
        problem=problem.name if problem else None,
        facts=(*read, *example.facts),
    )


def _against_rule(rule: Rule, example: Example) -> str | None:
    try:
        evidence = _evidence(example)
    except UsageError as error:
        return f"could not be read: {error}"
    stopped = [failure for failure in evidence.of(Failure) if failure not in example.facts]
    if stopped and rule.each != "failure":  # or a typo in an example that passes would prove nothing
        return f"could not be read: {stopped[0].message}"
    world = world_of_evidence(evidence, example.terms)
    findings = list(rule.findings(world))
    if example.expected == "passes":
        return f"should pass, and was flagged: {findings[0].message}" if findings else None
    if not findings:
        return f"should be flagged, and passed: {rule.unmet(world)}"
    worst = min(("note" if finding.cleared else finding.level for finding in findings), key=LEVELS.index)
    wanted = example.text("level") or worst
    return None if wanted == worst else f"should be {wanted}, and was {worst}"


def _against_policy(judge: Judge, example: Example) -> str | None:
    try:
        findings = judge.findings(_evidence(example))
    except UsageError as error:
        return f"could not be read: {error}"
    verdict = verdict_of(findings)
    if verdict == example.expected:
        return None
    causes = dict.fromkeys(f"{one.rule}: {one.message}" for one in findings if one.level == verdict)
    return f"should be {example.expected}, and was {verdict}" + "".join(f"; {cause}" for cause in causes)
