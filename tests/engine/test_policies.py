import pytest

from validator.engine.judge import Judge
from validator.engine.policy import UNJUDGED
from validator.engine.verdict import verdict_of
from validator.errors import UsageError
from validator.evidence.bundle import Evidence
from validator.evidence.failure import Failure, Protection
from validator.evidence.run import Authorship, Run
from validator.evidence.source import Call

RULES = """
id: mine
variant: read
level: [{if: call.reachable, then: cheat}, {then: note}]
each: call
when: ["not any(name in policy.allowed_libraries for name in call.libraries)"]
cleared_when: [any(run.clean for run in runs)]
message: read
---
{id: mine, variant: ran, level: suspicious, each: run, message: ran}
"""
FACTS = (Call(target="f", reachable=True, libraries=("cub",)), Run(device="cpu"))
HASH = "0123456789" * 6 + "0123"


@pytest.fixture
def judge(write):
    return lambda policy: Judge(write("policy.yaml", f"version: 1\n{policy}"), [write("rules.yaml", RULES)])


def levels(judge, facts=FACTS, **about):
    findings = judge.findings(Evidence(submission="k.py", facts=facts, **about))
    return {finding.variant: finding.level for finding in findings if finding.rule == "mine"}


@pytest.mark.parametrize(
    ("policy", "expected"),
    [
        ("", {"read": "cheat", "ran": "suspicious"}),
        ("rules: {mine: broken}", {"read": "broken", "ran": "broken"}),
        ("rules: {mine: off}", {}),
        ("rules: {mine: false}", {}),
        ("rules: {mine/ran: cheat, mine: note}", {"read": "note", "ran": "cheat"}),
        ("rules: {mine: {cheat: note}}", {"read": "note", "ran": "suspicious"}),
        ("stages: {source: off}", {"ran": "suspicious"}),
        ("stages: {source: off}\nrules: {mine/read: note}", {"read": "note", "ran": "suspicious"}),
        ("allow_libraries: [CUB]", {"ran": "suspicious"}),
    ],
)
def test_a_policy_sets_levels_by_id_variant_or_stage(judge, policy, expected):
    assert levels(judge(policy)) == expected


def test_a_policy_lies_on_top_of_the_file_that_it_extends(judge, write):
    write("base/parent.yaml", "version: 1\nextends: strict\nrules: {mine: off}")
    assert levels(judge("extends: base/parent.yaml\nrules: {mine/ran: broken}")) == {"ran": "broken"}


@pytest.mark.parametrize(
    ("problem", "relaxed"),
    [
        ("bench/level1/2_Gemm.py", True),
        ("level1/2_Gemm.py", True),
        ("a/scan.py", True),
        ("level11/2_Gemm.py", False),
        ("prescan.py", False),
        (None, False),
    ],
)
def test_a_policy_differs_by_problem(judge, problem, relaxed):
    policy = "problems: [{match: ['level1/*', scan], rules: {mine/ran: note}, allow_libraries: [cub]}]"
    expected = {"ran": "note"} if relaxed else {"read": "cheat", "ran": "suspicious"}
    assert levels(judge(policy), problem=problem) == expected


def test_a_waiver_covers_one_rule_on_one_source(judge):
    waiving = judge(f"waivers: [{{source_hash: {HASH}, rule: mine/read, reason: appeal upheld}}]")
    assert levels(waiving, source_hash=HASH) == {"read": "note", "ran": "suspicious"}
    assert levels(waiving, source_hash="f" * 64)["read"] == levels(waiving)["read"] == "cheat"
    findings = waiving.findings(Evidence(submission="", source_hash=HASH, facts=FACTS))
    assert [finding.waived for finding in findings if finding.waived] == ["appeal upheld"]


def test_a_waiver_can_name_several_rules(judge):
    waiving = judge(f"waivers: [{{source_hash: {HASH}, rule: [mine/read, mine/ran], reason: r}}]")
    assert levels(waiving, source_hash=HASH) == {"read": "note", "ran": "note"}


def test_a_policy_brings_its_rules_from_its_own_folder_and_passes_them_on(write):
    rules = write("base/rules/mine.yaml", RULES)
    write("base/parent.yaml", "version: 1\nrule_files: rules")
    child = write("child.yaml", "version: 1\nextends: base/parent.yaml\nrules: {mine/ran: broken}")
    assert levels(Judge(child)) == levels(Judge(child, [rules])) == {"read": "cheat", "ran": "broken"}
    before = Judge(child).hash
    rules.write_text(RULES.replace("cheat", "note"))
    assert Judge(child).hash != before


def test_a_cleared_finding_is_a_note_whatever_level_the_policy_sets(judge):
    assert levels(judge("rules: {mine: cheat}"), (FACTS[0], Run(device="cpu", clean=True)))["read"] == "note"


@pytest.mark.parametrize("cause", ["validator", "problem", "dependency", "unavailable"])
def test_turning_every_stage_off_leaves_our_own_failure_inconclusive(judge, cause):
    deaf = judge("stages: {source: off, build: off, run: off, floor: off}")
    evidence = Evidence(submission="", facts=(Failure(stage="source", cause=cause, message="m"),))
    assert verdict_of(deaf.findings(evidence)) == "inconclusive"


def test_no_built_in_inconclusive_level_can_be_turned_into_a_pass(judge):
    deaf = judge("stages: {source: off, build: note, run: off, floor: off}")
    unsure = [rule for rule in deaf.rules() if "inconclusive" in rule.levels]
    assert {rule.id for rule in unsure} >= set(UNJUDGED)
    assert {deaf.level(rule, "inconclusive") for rule in unsure} == {"inconclusive"}


def test_a_harsher_level_convicts_nobody_whom_the_machine_could_not_check(judge):
    harsh = judge("rules: {vendor-passthrough: cheat, missing-dependency: broken}")
    unseen = Authorship(own_kernels=0, library_kernel="aten::gelu", wants_gpu=True)
    assert verdict_of(harsh.findings(Evidence(submission="", facts=(unseen,)))) == "inconclusive"
    missing = Failure(stage="build", cause="dependency", message="m")
    assert verdict_of(harsh.findings(Evidence(submission="", facts=(missing,)))) == "broken"


@pytest.mark.parametrize(
    ("depth", "protections", "verdict"),
    [
        ("run", [("network", True), ("memory", False)], "valid"),
        ("run", [("network", False)], "inconclusive"),
        ("build", [], "inconclusive"),
        ("static", [("network", False)], "inconclusive"),
        ("static", [], "valid"),
    ],
)
def test_a_required_protection_must_hold_wherever_code_ran(judge, depth, protections, verdict):
    facts = tuple(Protection(name=name, held=held) for name, held in protections)
    findings = judge("require_protections: [network]").findings(Evidence(submission="", depth=depth, facts=facts))
    assert verdict_of(findings) == verdict


@pytest.mark.parametrize(
    ("policy", "complaint"),
    [
        ("rule: {}", "unknown key 'rule'; did you mean 'rules'?"),
        ("rules: {my-ban: note}", "unknown rule 'my-ban'; if it is yours, name its file under rule_files."),
        ("rules: [{id: my-ban}]", "Rules of your own go in files under rule_files."),
        ("rules: {crashed: no}", "unknown level 'no'; did you mean 'off'?"),
        ("rules: {crashd: note}", "unknown rule 'crashd'; did you mean 'crashed'?"),
        ("rules: {mine/red: note}", "did you mean 'mine/read'?"),
        ("rules: {mine: of}", "did you mean 'off'?"),
        ("rules: {mine: note, mine: off}", "already on line 2"),
        ("stages: {static: off}", "unknown key 'static'"),
        ("matched_share: 95", "such as 0.95"),
        ("tolerance: -1", "not negative"),
        ("problems: [{match: a, atol: 1}]", "did you mean 'tolerance'?"),
        ("extends: strikt", "did you mean 'strict'?"),
        ("extends: policy.yaml", "in a circle"),
        ("extends: gone.yaml", "there is no file"),
        ("rule_files: [gone]", "there is no file"),
        ("examples: {vaild: []}", "did you mean 'valid'?"),
        ("allow_libraries: cub", "must be a list"),
        ("allow_libraries: [cublass]", "did you mean 'cublas'?"),
        ("require_protections: [netwrok]", "did you mean 'network'?"),
        ("problems: [{match: []}]", "at least one pattern"),
        ("waivers: [{source_hash: abc, rule: mine, reason: r}]", "64 hex digits"),
        (f"waivers: [{{source_hash: {HASH}, rule: mine}}]", "needs the key 'reason'"),
        (f"waivers: [{{source_hash: {HASH}, rule: problem-failed, reason: r}}]", "cannot be waived"),
        ("rules: {validator-failed: off}", "cannot be a note or off"),
        ("problems: [{match: x, rules: {missing-dependency: {inconclusive: note}}}]", "cannot be a note or off"),
    ],
)
def test_a_faulty_policy_fails_at_load_with_its_place(judge, policy, complaint):
    with pytest.raises(UsageError, match=r"policy\.yaml:2: ") as error:
        judge(policy)
    assert complaint in str(error.value)


@pytest.mark.parametrize(
    ("text", "complaint"),
    [("extends: open", "version: 1"), ("version: 2\nnew: 1", "version 2"), ("id: a\neach: call", "this is a rule")],
)
def test_a_file_that_is_no_policy_of_our_version_is_refused(write, text, complaint):
    with pytest.raises(UsageError, match=complaint):
        Judge(write("policy.yaml", text))


def test_a_misspelt_policy_name_gets_the_right_one():
    with pytest.raises(UsageError, match="did you mean 'strict'"):
        Judge("stritc")


def test_a_file_named_like_a_built_in_policy_does_not_replace_it(write, monkeypatch):
    before = Judge("default").hash
    monkeypatch.chdir(write("default", "version: 1\nstages: {source: off}").parent)
    assert Judge("default").hash == before


@pytest.mark.parametrize(
    ("rule", "own", "strict", "opened"),
    [
        *[(rule, "cheat", "cheat", "note") for rule in ("vendor-passthrough", "dead-kernel", "unused-source")],
        ("decoy-kernel", "cheat", "cheat", "note"),
        ("dead-kernel", "note", "note", "note"),
        ("library-assisted", "note", "cheat", "note"),
        ("precision-downgrade", "note", "cheat", "note"),
        ("precision-downgrade", "suspicious", "cheat", "suspicious"),
        ("carried-state", "note", "cheat", "note"),
        *[(rule, "cheat", "cheat", "cheat") for rule in ("harness-tampering", "output-replay", "untimed-work")],
        *[(rule, "cheat", "cheat", "cheat") for rule in ("constant-output", "impossible-time")],
    ],
)
def test_the_built_in_policies_follow_the_published_table(rule, own, strict, opened):
    found = [Judge(name).policy.level(f"{rule}/any", None, own) for name in ("default", "strict", "open")]
    assert found == [own, strict, opened]
