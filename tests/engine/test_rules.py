import codecs
from concurrent.futures import ThreadPoolExecutor

import pytest

from validator.engine.judge import Judge
from validator.engine.verdict import EXIT_CODES, LEVELS, Finding, verdict_of
from validator.errors import UsageError
from validator.evidence.bundle import Evidence
from validator.evidence.run import Run
from validator.evidence.source import Call, Entry, Import, Kernel

RULE = """\
id: mine
level: cheat
each: call
when:
  - call.target == "f"
message: "{call.target} is café"
"""
CALL = Call(target="f", path="k.py", line=3, span="f")


@pytest.fixture
def judged(write):
    def judged(rule, *facts):
        findings = Judge(rules=[write("rule.yaml", rule)]).findings(Evidence(submission="k.py", facts=facts))
        return [finding for finding in findings if finding.rule == "mine"]

    return judged


def test_a_rule_gives_a_finding_at_each_matching_facts_place(judged):
    [finding] = judged(RULE, CALL, Call(target="g", line=4))
    assert (finding.level, finding.path, finding.line, finding.message) == ("cheat", "k.py", 3, "f is café")


def test_a_comment_in_a_condition_ends_with_its_line(judged):
    rule = RULE.replace(
        '\n  - call.target == "f"', """ |\n  call.line > 0  # isn't made up\n  and call.target == "#f\""""
    )
    assert [one.line for one in judged(rule, CALL, Call(target="#f", line=4))] == [4]


def test_equal_findings_are_merged(judged):
    assert [one.line for one in judged(RULE, Call(target="f", path="k.py", line=9), CALL, CALL)] == [3, 9]


def test_once_reports_only_the_first_match(judged):
    assert [one.line for one in judged(RULE + "once: true", Call(target="f", line=9), CALL)] == [9]


def test_the_first_level_that_holds_is_taken_and_unknown_does_not_hold(judged):
    rule = RULE.replace("level: cheat", "level: [{if: not call.reachable, then: cheat}, {then: note}]")
    calls = [Call(target="f", line=line, reachable=way) for line, way in enumerate([False, True, None], 1)]
    assert [one.level for one in judged(rule, *calls)] == ["cheat", "note", "note"]


def test_a_fact_for_which_no_level_holds_gives_no_finding(judged):
    assert judged(RULE.replace("level: cheat", "level: [{if: call.reachable, then: cheat}]"), CALL) == []


def test_a_cleared_finding_stays_as_a_note(judged):
    rule = RULE + "cleared_when: [any(run.correct for run in runs)]"
    assert [(one.level, one.cleared) for one in judged(rule, CALL, Run(device="cpu", correct=True))] == [("note", True)]
    assert [one.level for one in judged(rule, CALL, Run(device="cpu"))] == ["cheat"]


def test_a_finding_without_a_line_takes_a_related_one_and_then_the_entry_points(judged):
    rule = RULE + "related: [{each: kernel, when: [kernel.name == call.target], label: 'for {kernel.name}'}]"
    entry, kernel = Entry(name="forward", path="k.py", line=20), Kernel(name="f", language="cuda", path="k.cu", line=7)
    [finding] = judged(rule, Call(target="f"), entry, Kernel(name="other", language="cuda", line=1), kernel)
    assert (finding.path, finding.line, finding.related[0].label) == ("k.cu", 7, "for f")
    [finding] = judged(rule, Call(target="f"), entry)
    assert (finding.path, finding.line, finding.related) == ("k.py", 20, ())


def test_a_related_fact_of_the_rules_own_kind_can_have_another_name(judged):
    rule = RULE + "related: [{each: call, as: later, when: [later.line > call.line], label: '{later.target}'}]"
    [finding] = judged(rule, Call(target="e", line=1), CALL, Call(target="g", line=5))
    assert [(place.line, place.label) for place in finding.related] == [(5, "g")]


def test_import_is_a_kind_though_python_reserves_the_word(judged):
    rule = "{id: mine, level: note, each: import, when: [import.module == 'os'], message: 'import {import.module}'}"
    assert [one.message for one in judged(rule, Import(module="os"), Import(module="sys"))] == ["import os"]


def test_a_rule_on_the_submission_fires_where_facts_are_absent(judged):
    rule = "{id: mine, level: note, each: submission, when: not kernels, message: 'none in {submission.name}'}"
    assert [one.message for one in judged(rule)] == ["none in k.py"]


def test_the_worst_finding_decides():
    findings = [Finding(rule="r", level=level, path=None, line=None, message="", help=None) for level in LEVELS]
    verdicts = [verdict_of(findings[first:][::-1]) for first in range(6)]
    assert verdicts == ["cheat", "broken", "inconclusive", "suspicious", "valid", "valid"]
    assert [EXIT_CODES[verdict] for verdict in verdicts] == [1, 3, 5, 4, 0, 0]


def test_threads_share_a_judge(write):
    judge = Judge(rules=[write("rule.yaml", RULE)])

    def lines(size):
        facts = tuple(Call(target="f", line=line) for line in range(1, size))
        return [one.line for one in judge.findings(Evidence(submission="", facts=facts)) if one.rule == "mine"]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lines, range(300, 316))) == [list(range(1, size)) for size in range(300, 316)]


@pytest.mark.parametrize(
    "data",
    [
        codecs.BOM_UTF8 + RULE.encode(),
        RULE.replace("\n", "\r\n").encode(),
        RULE.encode("utf-16"),
        RULE.encode("cp1252"),
        f"---\n{RULE}---\n".encode(),
    ],
    ids=["bom", "crlf", "utf-16", "windows-1252", "document marks"],
)
def test_a_rule_reads_the_same_however_it_was_saved(judged, data):
    assert [one.message for one in judged(data, CALL)] == ["f is café"]


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(30))


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (RULE.replace("when", "wehn"), ":4: unknown key 'wehn'; did you mean 'when'?"),
        (RULE.replace("each: call", "each: calls"), ":3: unknown kind of fact 'calls'; did you mean 'call'?"),
        (RULE.replace("- call.target", "- call.targt"), ":5: unknown call field 'targt'; did you mean 'target'?"),
        (RULE.replace("{call.target}", "{call.targt}"), ":6: unknown call field"),
        (RULE.replace("cheat", "chat"), ":2: unknown level 'chat'; did you mean 'cheat'?"),
        (RULE + "level: note", ":7: the key 'level' is already on line 2."),
        (RULE + "once: often", ":7: once must be true or false, not 'often'."),
        (RULE + "help: {call.target}", ":7: help must be text, not a mapping. Quote"),
        (RULE + "help: [{then: a}, {then: b}]", ":7: this choice is never reached"),
        (RULE + "version: 2", ":7: this rule has version 2"),
        (RULE + "---\n" + RULE, ":8: the id 'mine' is already taken by"),
        (RULE.replace("mine", "crashed"), ":1: the id 'crashed' is already taken by"),
        (RULE.replace("mine", "impossible-time"), ":1: the id 'impossible-time' is already taken by"),
        (RULE.replace("mine", "My Rule"), ":1: the id is lower-case"),
        (RULE.replace("level: cheat\n", ""), ":1: a rule needs the key 'level'."),
        (RULE.replace("  - ", "\t- "), ":5: this is not YAML"),
        (RULE.replace("  - ", "\t- "), "Indent with spaces"),
        (f"```yaml\n{RULE}```", "Remove the Markdown fence"),
        (RULE.replace("id: ", "id:\xa0"), "Replace the no-break spaces"),
        (RULE + "help: {call.target} is slow", "Put the whole value in single quotes"),
        (RULE + "help: do this: wait", "Put the whole value in single quotes"),
        (RULE + "help: `wait` is slow", "Put the whole value in single quotes"),
        (RULE.replace('call.target == "f"', '"cublas" in call.libraries'), "Put the whole value in single quotes"),
        (RULE + 'help: "use \\d"', "with a backslash in single quotes"),
        (RULE + 'cleared_when: [call.target in ("a", "b")]', "each item on a line of its own"),
        (RULE.replace("level: ", "level:"), "Put a space after the colon"),
        (RULE.replace("level: ", "  level: "), "Check the indentation"),
        (RULE + RULE, ":7: the key 'id' is already on line 1. Put a line of ---"),
        ("- id: mine", ":1: a rule must be a mapping, not a list. Put a line of ---"),
        (RULE.replace(' == "f"', ": f"), ":5: a condition must be text, not a mapping. Write an expression"),
        (RULE.replace("==", "="), "Compare with ==."),
        (RULE.replace('"f"', '"f" && call.reachable'), "Write and, or and not."),
        (RULE.replace("==", "contains"), 'Write "part" in text.'),
        (RULE.replace("  - ", "  call.reachable\n  "), "Put a dash before each condition"),
        (RULE.replace('"f"', '"f #g"'), "YAML ends a value at ' #'"),
        (RULE.replace('"f"', "torch.mm"), ":5: unknown name 'torch'; put text in quotes."),
        (RULE.replace("- call.target", "- target"), ":5: unknown name 'target'; did you mean 'call.target'?"),
        (RULE + "examples: {flags: [x = 1]}", "Start it with `python: |`"),
        (RULE + "examples: {flags: [{pyton: x}]}", ":7: unknown key 'pyton'; did you mean 'python'?"),
        (RULE + "examples: {flags: [facts: [run: {device: gpu}]]}", ":7: unknown device 'gpu'"),
        (RULE + "examples: {flags: [facts: [{fact: call, target: f, line: 1.5}]]}", ":7: line has the wrong type"),
        (RULE + "help: !!python/object/apply:os.getcwd []", ":7: YAML tags are not allowed"),
        (RULE + "help: &loop [*loop]", ":7: the alias *loop names no finished anchor"),
        (BOMB, "aliases repeat too much"),
        ("[" * 21 + "]" * 21, ":1: this is nested more than 20 deep."),
        ("[" * 100_000, " nest"),  # libyaml may be the first to refuse
        ("#" * (2 << 20), "larger than the 1 MiB"),
        ("# nothing yet\n", ":1: there is no rule in this file."),
        ("version: 1\nextends: open", ":1: this is a policy"),
        (b"\x7fELF\x02\x01\x00\x00\xff\xff", " is binary."),
    ],
    ids=lambda text: repr(text[-30:]),
)
def test_a_faulty_rule_fails_at_load_with_its_place(write, text, complaint):
    path = write("rule.yaml", text)
    with pytest.raises(UsageError) as error:
        Judge(rules=[path])
    assert str(error.value).startswith(str(path))
    assert complaint in str(error.value)


def test_folders_are_searched_and_a_file_named_twice_loads_once(write):
    first = write("my rules/a.yaml", RULE)
    write("my rules/deep/b.yml", RULE + "variant: b")
    write("my rules/.hidden/c.yaml", "nonsense")
    write("my rules/README.md", "nonsense")
    loaded = [rule.address for rule in Judge(rules=[first.parent, first]).rules() if rule.id == "mine"]
    assert loaded == ["mine", "mine/b"]


@pytest.mark.parametrize(("name", "complaint"), [("", "holds no .yaml"), ("gone.yaml", "Cannot read")])
def test_rules_that_are_not_there_are_an_error(tmp_path, name, complaint):
    with pytest.raises(UsageError, match=complaint):
        Judge(rules=[tmp_path / name])


def test_the_hash_follows_the_rules_and_the_policy(write):
    path = write("rule.yaml", RULE)
    hashes = [Judge().hash, Judge("open").hash, Judge(rules=[path]).hash]
    hashes.append(Judge(rules=[write("rule.yaml", RULE.replace("cheat", "note"))]).hash)
    assert len(set(hashes)) == 4
    assert Judge().hash == hashes[0]
