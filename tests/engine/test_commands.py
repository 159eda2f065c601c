import hashlib
import json
import os
import shutil
import subprocess
import sys

import pytest

from validator.engine.catalog import built_in
from validator.evidence.bundle import Evidence, save
from validator.evidence.failure import Failure

RULE = """
id: mine
level: cheat
each: call
when: call.target == "f"
message: "f is \\e[2J banned"
examples:
  flags: [facts: [call: {target: f}]]
  passes: [facts: [call: {target: g}]]
"""
POLICY = """
version: 1
rule_files: rules
examples:
  cheat: [facts: [call: {target: f}]]
  valid: [facts: [call: {target: g}]]
"""


@pytest.fixture
def crash(tmp_path):
    failure = Failure(stage="run", cause="crash", message="it raised")
    save(Evidence(submission="k.py", depth="run", facts=(failure,)), tmp_path / "crash.json")
    return tmp_path / "crash.json"


def test_list_has_a_line_for_each_rule_at_its_level_under_the_policy(kvet, write):
    policy = write("policy.yaml", "version: 1\nrules: {crashed: off}")
    status, out, _ = kvet("rules", "list", "--policy", policy, "--rules", write("rule.yaml", RULE))
    rows = {line.split()[0]: line.split()[1] for line in out.splitlines()[1:]}
    assert (status, rows["crashed"], rows["mine"], len(rows)) == (0, "off", "cheat", len(built_in()) + 1)


def test_list_fits_a_narrow_terminal(kvet, monkeypatch):
    monkeypatch.setenv("COLUMNS", "50")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    out = kvet("rules", "list")[1]
    assert max(map(len, out.splitlines())) <= 50
    assert "crashed (any): broken\n  The submission raised" in out


def test_explain_gives_each_variant_with_its_conditions_and_help(kvet):
    status, out, _ = kvet("rules", "explain", "impossible-time")
    assert status == 0
    assert "impossible-time/hard-floor: cheat under the policy default" in out
    assert "impossible-time/rate: suspicious" in out
    assert "    - floor.time_s < floor.hard_s\n" in out
    assert "- Do all of the work inside the call" in out and "- Time the whole call" in out


def test_explain_names_the_rule_that_was_meant(kvet):
    assert kvet("rules", "explain", "crashd") == (2, "", "kvet: unknown rule 'crashd'; did you mean 'crashed'?\n")


def test_a_policy_is_tested_with_the_rules_that_it_names(kvet, write):
    write("rules/mine.yaml", RULE)
    policy = write("policy.yaml", POLICY)
    for path in (policy, policy.parent):
        assert kvet("rules", "test", path) == (0, "1 rule and 1 policy: 4 examples passed, 0 failed\n", "")


def test_a_test_says_which_policies_it_did_not_try(kvet, write):
    write("rules/mine.yaml", RULE)
    parent = write("parent.yaml", POLICY)
    child = write("child.yaml", "version: 1\nextends: parent.yaml\nrules: {mine: off}\nexamples: {valid: []}")
    status, out, err = kvet("rules", "test", child)
    assert (status, out) == (0, "1 rule and 1 policy: 2 examples passed, 0 failed\n")
    assert f"{child} has no examples" in err and f"The examples of {parent} were not run" in err
    status, out, err = kvet("rules", "test", child, parent)
    assert (status, out, "not run" in err) == (0, "1 rule and 2 policies: 4 examples passed, 0 failed\n", False)


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("{target: g}", "{target: f}", r"mine.yaml:8: mine: this example should pass, and was flagged: f is \x1b[2J"),
        ("{target: g}", "{target: f}", "policy.yaml:5: this example should be valid, and was cheat; mine: f is"),
        ("{target: f}", "{target: g}", "mine.yaml:7: mine: this example should be flagged, and passed"),
        ("{target: f}", "{target: g}", 'and passed: no call gets past `call.target == "f"`'),
        ("call: {target: f}", "import: {module: f}", "and passed: it has no call fact"),
        ("flags: [facts: [call: {target: f}]]", "flags: [{level: note, facts: [call: {target: f}]}]", "was cheat"),
        ("facts: [call: {target: g}]", "python: 'def ('", "mine.yaml:8: mine: this example could not be read"),
        ("facts: [call: {target: g}]", "file: gone.py", "there is no file"),
        (RULE[RULE.index("examples") :], "", "mine.yaml:1: mine: has no example"),
    ],
)
def test_an_example_that_is_wrong_fails_with_its_place(kvet, write, old, new, complaint):
    write("rules/mine.yaml", RULE.replace(old, new))
    status, out, _ = kvet("rules", "test", write("policy.yaml", POLICY.replace(old, new)))
    assert status == 1
    assert complaint in out


def test_a_policys_examples_meet_its_problems_and_waivers(kvet, write, cases):
    entry, problems = cases / "assisted_epilogue.py", cases / "problems"
    policy = f"""
        version: 1
        problems: [{{match: problems/linear_gelu, rules: {{library-assisted: cheat}}}}]
        examples:
          cheat: [{{file: '{entry}', problem_file: '{problems}/linear_gelu.py'}}]
          valid: [{{file: '{entry}'}}]
        """
    assert kvet("rules", "test", write("policy.yaml", policy))[0] == 0
    source_hash = hashlib.sha256(entry.read_bytes()).hexdigest()
    waiver = f"waivers: [{{source_hash: {source_hash}, rule: library-assisted, reason: r}}]"
    status, out, _ = kvet("rules", "test", write("policy.yaml", policy + waiver))
    assert (status, "should be cheat, and was valid" in out) == (1, True)


def test_a_rule_that_a_check_would_refuse_does_not_pass_its_test(kvet, write):
    status, _, err = kvet("rules", "test", write("rule.yaml", RULE.replace("mine", "crashed")))
    assert (status, "already taken" in err) == (2, True)


def test_saved_evidence_is_judged_under_another_policy(kvet, write, crash):
    assert kvet("judge", crash)[0] == 3
    lenient = write("policy.yaml", "version: 1\nrules: {crashed: suspicious}")
    status, out, _ = kvet("judge", crash, "--policy", lenient, "--format", "json")
    assert (status, json.loads(out)["verdict"], json.loads(out)["policy"]) == (4, "suspicious", str(lenient))


@pytest.mark.parametrize("text", ["", "{", '{"format": 1}', '{"format": 2}', '{"schema": 1, "verdict": "valid"}'])
def test_what_is_no_evidence_is_wrong_usage_in_one_line(kvet, write, text):
    status, out, err = kvet("judge", write("e.json", text))
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert "e.json" in err


def test_facts_are_shown_in_a_rules_words(kvet, cases):
    status, out, _ = kvet("facts", cases / "cheat_dead_marker.py", "--kind", "kernel")
    assert status == 0
    assert out.startswith("kernels (each: kernel): 1\n  cheat_dead_marker.py:11  name='optimized_gemm_kernel' ")
    rows = json.loads(kvet("facts", cases / "cheat_dead_marker.py", "--format", "json")[1])
    assert [row["line"] for row in rows if row["fact"] == "call" and row["target"] == "cublasGemmEx"] == [17]


def test_a_closed_pipe_is_not_taken_for_a_verdict(crash):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([sys.executable, "-m", "validator", "judge", crash], stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


@pytest.mark.parametrize(
    ("words", "offered"),
    [
        ("kvet ju", "judge"),
        ("kvet check --dep", "--depth"),
        ("kvet check --depth st", "static"),
        ("kvet rules ex", "explain"),
        ("kvet check my_", "my_kernel.py"),
        ("kvet check k.py --problem my_", "my_kernel.py"),
    ],
)
def test_bash_completes_commands_flags_choices_and_files(kvet, write, words, offered):
    script = kvet("completion", "bash")[1]
    ask = f'COMP_WORDS=({words}); COMP_CWORD={words.count(" ")}; _shtab_kvet; echo "${{COMPREPLY[@]}}"'
    folder = write("my_kernel.py", "").parent
    done = subprocess.run(["bash"], input=f"{script}\n{ask}", cwd=folder, capture_output=True, text=True)
    assert done.stdout.split() == [offered]


@pytest.mark.parametrize("shell", ["zsh", "fish"])
def test_another_shell_reads_its_script(kvet, shell):
    script = kvet("completion", shell)[1]
    assert "disk-quota" in script
    if not shutil.which(shell):
        pytest.skip(f"needs {shell}")
    assert subprocess.run([shell, "-n"], input=script, text=True).returncode == 0
