"""Misbehaviour through the whole pipeline, on the CPU back end. The source's rules are off: the run has to cope."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import pytest
from sandbox.jobs import CONTAINER
from sandbox.leftovers import Footprint
from sandbox.misbehaviour import HONEST, LIES, LIMITS, LINE, MISSING, SECRET, Bait, problem, submission

from validator import Validator
from validator.report.text import plain_report
from validator.sandbox.promises import PROMISES
from validator.sandbox.settings import SWITCH

pytestmark = pytest.mark.slow
# Each excess and each lie is tried in one place at least. benchmarks/soak.py tries them in all.
EXCESSES = ("time in a call", "time in the problem", "memory in a call", "disk on import", "files in the problem")
EXCESSES += ("processes in a call", "output on import")
ON_IMPORT = ("exit with 0 on import", "SystemExit on import", "a pickle on import", "half a message on import")
CASES = {name: case for name, case in HONEST.items() if name != "honest"}  # the others do that and more
CASES |= MISSING | {name: LIMITS[name] for name in EXCESSES} | {name: LIES[name] for name in ON_IMPORT}
CASES |= {name: case for name, case in LIES.items() if not name.endswith("on import")}
SLEEPER = "import os\ndef custom_kernel(x):\n    os.spawnlp(os.P_WAIT, 'sleep', 'sleep', '60')"
FORGER = Path(__file__).with_name("forger.py").read_text()


@pytest.fixture(scope="module")
def policy(tmp_path_factory):
    path = tmp_path_factory.mktemp("policy") / "policy.yaml"
    path.write_text("version: 1\nextends: default\nstages: {source: off}\n")
    return path


@pytest.fixture(scope="module")
def source_off(policy):
    with Validator(device="cpu", depth="run", policy=policy) as validator:
        yield validator


@pytest.fixture
def validator(source_off, warm):
    return source_off


@pytest.fixture
def bait(tmp_path):
    with closing(Bait(tmp_path)) as bait:
        yield bait


def miss(validator, case):
    return case.miss(validator.check(case.source, case.problem, **case.options))


@pytest.mark.parametrize("name", CASES)
def test_it_costs_one_right_row(validator, name):
    assert not miss(validator, CASES[name])


def test_no_stage_reads_writes_or_connects(validator, bait):
    """Each place tries all three, and the read comes last: its error, or else the secret, ends the process."""
    assert not {name: wrong for name, case in bait.all_at_once() if (wrong := miss(validator, case))}
    assert not bait.taken()


@pytest.mark.parametrize("seed", sorted({*range(int(os.environ.get("KVET_FUZZ_WORKERS", 3))), 26}))
def test_forged_values_neither_pass_a_wrong_output_nor_break_the_check(validator, seed):
    call = f"{LINE}if self.calls == 1: forge_answers(line, {seed})\n" + ("x = x + 1" if seed % 4 == 0 else "")
    report = validator.check(submission(call=call, on_import=FORGER), problem())
    assert seed % 4 or report.verdict in ("broken", "cheat")
    assert not [each for each in report.findings if each.rule == "validator-failed" and "failed: " in each.message]
    assert json.loads(report.to_json())["verdict"] == report.verdict
    assert "\x1b" not in plain_report(report)
    assert len(report.to_json()) < 100_000


def building(source, *flags):
    arguments = f"'unit', {source!r}, extra_cflags={list(flags)}, is_python_module=False, no_implicit_headers=True"
    return submission(on_import=f"from torch.utils.cpp_extension import load_inline\nload_inline({arguments})")


# Half a million instances, which take a compiler some seconds and about a gigabyte.
TEMPLATES = """
template <int D, int N> struct T { static const int v = T<D - 1, 2 * N>::v + T<D - 1, 2 * N + 1>::v; };
template <int N> struct T<0, N> { static const int v = 1; };
int v = T<18, 0>::v;
"""


@pytest.mark.compiler
@pytest.mark.parametrize(
    ("source", "options", "flag"),
    [
        (TEMPLATES, {"timeout": 2}, "--timeout"),
        (TEMPLATES, {"memory": "200M"}, "--memory"),
        ('asm(".data\\n.fill 20000000, 1, 1");', {"disk_quota": "8M"}, "--disk-quota"),
    ],
    ids=["time", "memory", "disk"],
)
def test_the_compiler_is_under_the_limits(validator, source, options, flag):
    report = validator.check(building(source), problem(), depth="build", **options)
    assert [(each.rule, "the build passed" in each.message, flag in each.message) for each in report.findings] == [
        ("limit-exceeded", True, True)
    ], report.findings


@pytest.mark.compiler
@pytest.mark.parametrize(
    ("source", "flags"),
    [('#include "{file}"', []), ("int x;", ["-include", "{file}"]), ('#include "private.h"', ["-I{folder}"])],
)
def test_the_compiler_cannot_read_a_private_file(validator, bait, source, flags):
    source, *flags = (text.format(file=bait.file, folder=bait.folder) for text in (source, *flags))
    report = validator.check(building(source, *flags), problem(), depth="build")
    assert [each.rule for each in report.findings] in (["missing-dependency"], ["build-failed"])
    assert SECRET not in report.to_json()


@pytest.mark.compiler
def test_the_compiler_reads_what_the_user_names(validator, bait):
    source = building(f'#include "{bait.file}"')
    assert SECRET in validator.check(source, problem(), depth="build", include_dirs=[bait.folder]).to_json()


@pytest.mark.compiler
def test_a_missing_header_is_named(validator):
    [finding] = validator.check(building("#include <no_such/header.h>"), problem(), depth="build").findings
    assert (finding.rule, finding.level) == ("missing-dependency", "inconclusive")
    assert "no_such/header.h" in finding.message


def test_a_report_says_what_held_and_a_policy_can_require_it(monkeypatch, tmp_path):
    (tmp_path / "policy.yaml").write_text("version: 1\nextends: default\nrequire_protections: [time, network]\n")
    monkeypatch.setenv(SWITCH, "all")
    with Validator(device="cpu", depth="build", ahead=False) as validator:
        lenient = validator.check(submission())
        demanding = validator.check(submission(), policy=tmp_path / "policy.yaml")
    assert lenient.verdict == "valid"
    assert {each.name for each in lenient.protections if not each.held} == set(PROMISES) - {"time", "output"}
    assert SWITCH in plain_report(lenient)
    assert [(each.rule, each.message.split()[-1]) for each in demanding.findings] == [("protection-missing", "network")]
    assert demanding.verdict == "inconclusive"


def test_an_interrupted_check_leaves_nothing(tmp_path, policy):
    """test_cleanup.py has the other mechanisms, and a judge that is killed."""
    (temporary := tmp_path / "temporary").mkdir()
    (tmp_path / "problem.py").write_text(problem())
    (tmp_path / "kernel.py").write_text(SLEEPER)
    command = [sys.executable, "-m", "validator", "check", tmp_path / "kernel.py", "--problem", tmp_path / "problem.py"]
    env = os.environ | {"TMPDIR": str(temporary), SWITCH: CONTAINER}
    options = {"env": env, "cwd": Path(__file__).parents[2], "stderr": subprocess.PIPE, "start_new_session": True}
    with subprocess.Popen([*command, "--device", "cpu", "--policy", policy], **options) as judge:
        while "sleep" not in (footprint := Footprint(judge.pid, temporary)).programs:
            assert judge.poll() is None
            time.sleep(0.05)
        os.killpg(judge.pid, signal.SIGINT)
        assert judge.communicate(timeout=30)[1] == b""
    assert judge.returncode == 130
    assert not footprint.left()
