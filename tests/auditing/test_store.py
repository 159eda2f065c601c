import json
import random
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing
from pathlib import Path

import pytest
from auditing.samples import CASES, HONEST, PASSTHROUGH, ROOT, rules_of, table

import validator
from validator.auditing.store import Store


def test_a_crash_or_a_hang_costs_its_own_row_and_is_tried_again_next_time(here, faults):
    sources = {"a.py": HONEST, "b.py": HONEST + "# crash", "c.py": HONEST + "# hang", "d.py": PASSTHROUGH}
    paths = [here(name, text) for name, text in sources.items()]
    rows = list(validator.audit(paths, jobs=1, timeout=1, store="s.db"))
    assert [(row.verdict, row.retryable) for row in rows] == [
        ("valid", False),
        ("inconclusive", True),
        ("inconclusive", True),
        ("cheat", False),
    ]
    assert "Segmentation fault" in rows[1].findings[0].message
    assert "in 1 s" in rows[2].findings[0].message
    assert [row.reused for row in validator.audit(paths[:2], jobs=1, store="s.db")] == [True, False]


def test_equal_sources_are_analysed_once_and_keep_their_own_names_and_claims(here, faults):
    rows = [
        {"submission": here(f"{name}.py", PASSTHROUGH), "time": time} for name, time in (("a", "1ms"), ("b", "1ns"))
    ]
    first, second = validator.audit(here("t.jsonl", rows), jobs=2)
    assert faults() == ["a.py"]
    assert (first.reused, second.reused) == (False, True)
    assert (first.findings[0].path, second.findings[0].path) == ("a.py", "b.py")
    assert rules_of(second) == [*rules_of(first), "impossible-time"]


def test_new_rules_judge_stored_evidence_and_new_content_or_options_do_not(here, faults):
    def audit(**options):
        [row] = validator.audit("a.py", store="s.db", **options)
        return row.verdict, row.reused, len(faults())

    here("a.py", PASSTHROUGH)
    assert audit() == ("cheat", False, 1)
    assert audit() == ("cheat", True, 1)
    assert audit(policy="open") == ("valid", True, 1)
    rule = "id: mine\nlevel: broken\neach: submission\nmessage: no\n"
    assert audit(policy="open", rules=[here("mine.yaml", rule)]) == ("broken", True, 1)
    assert audit(precision="fp16") == ("cheat", False, 2)
    here("a.py", HONEST)
    assert audit() == ("valid", False, 3)


def test_a_file_that_is_no_store_of_this_version_is_refused_and_left_alone(here):
    here("t.csv", "m,n,k,time_ms\n8,8,8,1\n")
    list(validator.audit("t.csv", store="newer.db"))
    for name, statement in (("newer.db", "PRAGMA user_version = 2"), ("theirs.db", "CREATE TABLE t (x)")):
        with closing(sqlite3.connect(name)) as database:
            database.execute(statement)
    here("notes.db", "some text of the user's\n")
    for name, said in (("newer.db", "format 2"), ("theirs.db", "another program"), ("notes.db", "not a database")):
        before = Path(name).read_bytes()
        with pytest.raises(validator.UsageError, match=said):
            validator.audit("t.csv", store=name)
        assert Path(name).read_bytes() == before


def test_a_module_in_the_working_directory_is_never_imported(here):
    for name in ("msgspec.py", "libcst.py", "json.py", "sitecustomize.py"):
        here(name, "open('ran', 'w')\n")
    [row] = validator.audit(here("a.py", "open('ran', 'w')\n" + HONEST))
    assert (row.verdict, Path("ran").exists()) == ("valid", False)


def test_cancelling_ends_an_audit_that_waits_for_a_source(here, faults):
    cancel = threading.Event()
    audit = validator.audit([here("a.py", HONEST), here("b.py", HONEST + "# held")], jobs=1, cancel=cancel)
    assert next(audit).verdict == "valid"
    cancel.set()
    with pytest.raises(validator.Cancelled):
        next(audit)
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("kvet-source")]


@pytest.mark.slow
def test_killed_at_random_points_and_resumed_an_audit_gives_the_same_rows(here):
    command = [
        sys.executable,
        ROOT / "cli.py",
        "audit",
        here("t.jsonl", table(40)),
        "--format",
        "jsonl",
        "--jobs",
        "2",
    ]
    chance = random.Random(4)
    for lines in [0, *sorted(chance.sample(range(1, 20), 2))]:
        with subprocess.Popen([*command, "--store", "s.db"], stdout=subprocess.PIPE) as process:
            for _ in range(lines):
                assert process.stdout.readline()
            time.sleep(chance.uniform(0, 0.02 if lines else 0.4))
            process.kill()
    done = subprocess.run([*command, "--store", "s.db"], capture_output=True)
    resumed = list(map(json.loads, done.stdout.splitlines()))
    reused = [row.pop("reused", False) for row in resumed]
    assert all(reused[:lines])
    assert len(resumed) == 40
    assert [row | {"reused": False} for row in resumed] == [
        row.to_dict() | {"reused": False} for row in validator.audit("t.jsonl", jobs=1)
    ]


@pytest.mark.slow
def test_a_program_that_abandons_an_audit_does_not_wait_for_the_rest(here, faults):
    program = f"import validator; audit = validator.audit({here('t.jsonl', table(300))!r}, jobs=1); next(audit)"
    subprocess.run([sys.executable, "-c", program], check=True)
    assert 0 < len(faults()) < 100


def test_evidence_from_under_another_name_gives_the_row_that_its_own_would(here):
    sources = [path.read_text() for path in sorted(CASES.glob("*.py"))[::7]] + ["def f(:\n"]
    one, other = ([here(f"{stem}{n}.py", text) for n, text in enumerate(sources)] for stem in ("one", "other"))
    reused = list(validator.audit([*one, *other], jobs=1))[len(one) :]
    assert all(row.reused for row in reused)
    assert [row.evidence for row in reused] == [row.evidence for row in validator.audit(other, jobs=1)]


def test_rows_behind_a_slow_one_are_stored_and_shown_as_they_end_and_come_first_on_request(here, faults):
    paths = [here("slow.py", HONEST + "# held"), here("a.py", HONEST), here("b.py", PASSTHROUGH)]
    with validator.audit(paths, jobs=2, unordered=True) as audit:
        assert [next(audit).submission, next(audit).submission] == ["a.py", "b.py"]
    cancel, shown = threading.Event(), []

    def progress(stage, submission):
        shown.append(submission)
        if len(shown) == 2:
            cancel.set()

    with pytest.raises(validator.Cancelled):
        next(validator.audit(paths, jobs=2, store="s.db", progress=progress, cancel=cancel))
    with closing(Store("s.db", read_only=True)) as store:
        assert [name for name, _ in store.rows()] == shown == ["a.py", "b.py"]
