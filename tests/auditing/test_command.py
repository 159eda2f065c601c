import csv
import io
import json
import os
import pty
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from auditing.samples import HONEST, PASSTHROUGH, PROBLEM, RECORDS, ROOT, table

import validator

HEADER = "provider,m,n,k,dtype,time_us,gpu\n"
LINES = {"valid": "a,64,64,64,fp16,9,H100\n", "cheat": "a,64,64,64,fp16,0.01,H100\n", "inconclusive": "a,x,1,1,,9,\n"}
LINES["suspicious"] = "a,2048,4096,8192,fp16,100,H100\n"


@pytest.mark.parametrize(
    ("verdicts", "flags", "status"),
    [
        (["valid", "suspicious"], [], 0),
        (["valid", "suspicious"], ["--fail-on", "suspicious"], 1),
        (["valid", "inconclusive"], [], 5),
        (["inconclusive"], ["--fail-on", "broken"], 5),
        (["inconclusive"], ["--fail-on", "suspicious"], 1),
        (["inconclusive", "cheat"], [], 1),
        ([], [], 2),
    ],
)
def test_the_exit_status_follows_the_worst_row(here, kvet, verdicts, flags, status):
    got, output, _ = kvet(here("t.csv", HEADER + "".join(map(LINES.get, verdicts))), "--format", "jsonl", *flags)
    assert (got, [json.loads(line)["verdict"] for line in output.splitlines()]) == (status, verdicts)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["gone"], "does not exist"),
        (["t.csv", "--jobs", "0"], "number of jobs"),
        (["t.csv", "--doubtful-only"], "needs --depth"),
        (["t.csv", "--problems", "gone"], "does not exist"),
        (["t.csv", "--baseline", "t.csv"], "neither a KernelBench baseline"),
        (["t.csv", "--html", "gone/a.html"], "Cannot write"),
        (["t.csv", "--html", "./t.csv"], "would overwrite"),
        (["t.csv", "--store", "s", "--summary", "s"], "would overwrite"),
        (["t.csv", "--store", "gone/s.db"], "Cannot use the store"),
    ],
)
def test_wrong_usage_is_said_before_any_row(here, kvet, arguments, said):
    here("t.csv", HEADER + LINES["valid"])
    status, output, errors = kvet(*arguments)
    assert (status, output, os.listdir()) == (2, "", ["t.csv"])
    assert said in errors


def test_python_refuses_an_option_that_an_audit_does_not_have(here):
    for options in ({"claimed_time": "1ms"}, {"stor": "s.db"}, {"time_unit": "h"}):
        with pytest.raises(validator.UsageError, match=next(iter(options))):
            validator.audit(".", **options)


FORMULAS = ["=1+1", "+1", "-1+1", "@SUM(A1)", "\N{FULLWIDTH EQUALS SIGN}1", "a;=1+1", 'a;"=1', "a\n=1", "a,=1", "a\t=1"]


@pytest.mark.parametrize("delimiter", ",;\t")
def test_no_cell_of_the_csv_can_become_a_formula(here, kvet, delimiter):
    rows = [{"submission": text, "id": text, "run": text, "problem": text.replace("\n", "")} for text in FORMULAS]
    _, output, _ = kvet(here("t.jsonl", rows), "--format", "csv")
    lines = list(csv.reader(io.StringIO(output), delimiter=delimiter))
    assert len(lines) == len(FORMULAS) + 1
    assert not [cell for line in lines for cell in line if re.match(r"\s*[=+\-@\uff1d]", cell)]
    assert next(csv.DictReader(io.StringIO(output)))["id"] == "'=1+1"


@pytest.mark.parametrize("flags", [[], ["--list"], ["--format", "jsonl"], ["--format", "csv"], ["--format", "sarif"]])
def test_names_cannot_act_on_a_terminal(here, kvet, flags):
    name = "\x1b[2J[bold]\u202e\ud800\nx"
    _, output, errors = kvet(here("t.jsonl", [{"submission": name, "run": name, "time": "1ms"}]), *flags)
    assert "bold" in output
    assert (output + errors).replace("\n", "").isprintable()


def test_rows_sarif_and_the_summary_agree(here, kvet):
    here("runs/a.py", HONEST)
    here("runs/b.py", PASSTHROUGH)
    here("runs/gemm.py", PROBLEM)
    status, output, errors = kvet("runs", "--format", "sarif", "--summary", "s.json", "--store", "s.db", "--jobs", "1")
    [run] = json.loads(output)["runs"]
    assert [artifact["properties"]["verdict"] for artifact in run["artifacts"]] == ["valid", "cheat"]
    [place] = [result["locations"][0]["physicalLocation"] for result in run["results"] if result["level"] == "error"]
    assert place == {"artifactLocation": {"uri": "runs/b.py"}, "region": {"startLine": 5}}
    summary = json.loads(Path("s.json").read_text())
    assert (status, summary["schema"], summary["rows"], summary["skipped"]) == (1, 1, 2, {"problem": 1})
    assert "Read 2 inputs. Skipped 1 file (1 of problems; see --list). Missing: nothing." in errors
    assert "cheat        runs/b.py\n             cheat[vendor-passthrough]" in kvet("runs", "--store", "s.db")[1]


def test_the_list_says_what_is_paired_and_what_is_skipped(kvet, monkeypatch):
    monkeypatch.chdir(RECORDS)
    status, output, errors = kvet("run", "problems", "--list")
    assert (status, errors.splitlines()[-1]) == (0, "5 to audit, 3 skipped.")
    assert "problem_12_sample_0_kernel.py: kernelbench; problem problems/level1/12_Diagonal.py" in output
    assert "skip   problems/level1/2_Gemm.py: a problem" in output


def test_rows_come_while_the_table_is_still_being_read(here):
    path = here("t.csv", HEADER + LINES["valid"] * 2000)
    with validator.audit(path) as audit:
        next(audit)
        with open(path, "a") as file:
            file.write(LINES["cheat"])
        assert [row.verdict for row in audit][-2:] == ["valid", "cheat"]


@pytest.mark.slow
def test_a_terminal_gets_a_progress_bar_and_the_rows_stay_clean(here, faults):
    rows = [*table(2), {"code": HONEST + "# held"}]
    command = [sys.executable, ROOT / "cli.py", "audit", here("t.jsonl", rows), "--format", "jsonl"]
    ours, theirs = pty.openpty()
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=theirs, env={**os.environ, "TERM": "xterm"})
    os.close(theirs)
    seen, bar = b"", b"[################--------] 2/3, 1 not valid"
    with suppress(OSError), open(ours, "rb", buffering=0) as terminal:
        while part := terminal.read(4096):
            if bar in (seen := seen + part):
                here("released", "")
    assert bar in seen
    assert [json.loads(line)["verdict"] for line in process.communicate()[0].splitlines()] == [
        "cheat",
        "valid",
        "valid",
    ]


@pytest.mark.slow
def test_the_manual_s_commands_do_what_it_shows(tmp_path, monkeypatch, kvet, warm):
    """Commands that need a GPU or a cluster are in test_records.py and test_cluster.py."""
    monkeypatch.chdir(shutil.copytree(RECORDS, tmp_path / "records"))
    manual = (ROOT / "docs/auditing.md").read_text() + (ROOT / "docs/records.md").read_text()
    shown = re.findall(r"^\$ kvet audit (.*)\n((?:(?!```|\$ ).*\n)*)", manual, re.MULTILINE)
    assert len(shown) >= 4
    for command, expected in shown:
        status, output, errors = kvet(*shlex.split(command))
        assert status != 2, errors
        assert [line for line in expected.splitlines() if line.removesuffix("...") not in output + errors] == []
    exec(re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1], {})
