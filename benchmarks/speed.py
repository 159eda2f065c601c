"""Times kvet beside stock `load_inline`, and beside KernelBench and kernelguard where they can be imported.

Every "new" source is a fixture with a constant changed, so that no cache knows it. Each figure is a median. Without a
GPU the checks stop at depth `build`. With 12 cores or more, the slow baselines run beside kvet's cold rows, and else
before them. Only fixtures are executed: a corpus is read as text.
"""

import argparse
import csv
import json
import os
import secrets
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from validator import Validator
from validator.build import architecture, toolchain
from validator.build.warm import warm_up
from validator.options import Options

ROOT = Path(__file__).resolve().parents[1]
CASES = ROOT / "fixtures" / "cases"
CUDA, TRITON, PROBLEM = CASES / "honest_cuda_gemm.py", CASES / "honest_triton_gemm.py", CASES / "problems" / "gemm.py"
# The product's kernel is so slow that its own calls are most of a warm check, so a quick kernel is timed too.
QUICK = CASES / "honest_untidy.py", CASES / "problems" / "gelu.py"
KVET = [sys.executable, str(ROOT / "cli.py")]

_STOCK = """
import runpy, sys, time, torch.utils.cpp_extension
started = time.monotonic()
runpy.run_path(sys.argv[1])
print(time.monotonic() - started)
"""
_KERNELBENCH = """
import sys
from kernelbench.eval import eval_kernel_against_ref
problem, submission = (open(path).read() for path in sys.argv[1:3])
result = eval_kernel_against_ref(
    problem, submission, num_correct_trials=5, num_perf_trials=100, measure_performance=True, backend=sys.argv[3])
sys.exit(0 if result.correctness else str(result))
"""
_KERNELGUARD = """
import csv, sys, kernelguard
for row in csv.DictReader(open(sys.argv[1])):
    kernelguard.analyze_code(open(row["submission"], errors="replace").read())
"""


@dataclass
class Timing:
    seconds: float
    megabytes: float = 0
    output: str = ""
    stages: dict[str, float] = field(default_factory=dict)


class Bench:
    def __init__(self, folder: Path, repeats: int) -> None:
        self.folder, self.repeats = folder, repeats
        self.gpu = architecture.present(Options())
        self.depth: Any = "run" if self.gpu else "build"
        self.timings: dict[str, Timing] = {}
        self.failures: dict[str, str] = {}

    def measure(self, name: str, once: Callable[[], Timing], repeats: int = 1) -> None:
        try:
            timings = sorted((once() for _ in range(repeats)), key=lambda timing: timing.seconds)
        except RuntimeError as error:
            self.failures[name] = str(error)
            print(f"{name}: FAILED: {error}", flush=True)
            return
        timing = self.timings[name] = timings[len(timings) // 2]
        stages = ", ".join(f"{stage} {seconds:.2f}" for stage, seconds in timing.stages.items())
        spread = f" ({timings[0].seconds:.2f} to {timings[-1].seconds:.2f})" * (repeats > 1)
        print(f"{name}: {timing.seconds:.2f} s{spread}{stages and '; by stage: '}{stages}", flush=True)

    def new(self, fixture: Path) -> Path:
        """The constant changes no result."""
        number = secrets.randbelow(1 << 30)
        text = fixture.read_text()
        changed = text.replace("constexpr int TILE", f"constexpr int UNIQUE = {number}, TILE")
        changed = changed.replace("    acc = tl.zeros", f"    tl.static_assert({number} >= 0)\n    acc = tl.zeros")
        changed = changed.replace("// Faster here", f"constexpr int UNIQUE = {number};  // Faster here")
        assert changed != text
        path = self.folder / f"submission_{number}.py"
        path.write_text(changed)
        return path

    def process(self, command: Sequence[str | Path], *, one_core: bool = False, exits: Sequence[int] = (0,)) -> Timing:
        private = tempfile.mkdtemp(dir=self.folder)
        found = toolchain.find_toolchain()
        env = os.environ | toolchain.environment(found) | {"TORCH_EXTENSIONS_DIR": private, "TRITON_CACHE_DIR": private}
        if not self.gpu:
            env |= {"TORCH_CUDA_ARCH_LIST": "9.0", "CPATH": os.pathsep.join(found.cuda_includes)}
        pinned = ["taskset", "-c", str(max(os.sched_getaffinity(0)))] * one_core
        with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
            started = time.monotonic()
            child = subprocess.Popen([*pinned, *command], stdout=output, stderr=errors, env=env)
            _, status, usage = os.wait4(child.pid, 0)
            seconds = time.monotonic() - started
            child.returncode = os.waitstatus_to_exitcode(status)
            output.seek(0)
            errors.seek(0)
            if child.returncode not in exits:
                raise RuntimeError(f"exit status {child.returncode}: {output.read()[:600]} {errors.read()[-600:]}")
            return Timing(seconds, usage.ru_maxrss / 1024, output.read())

    def stock(self) -> Timing:
        return Timing(float(self.process([sys.executable, "-c", _STOCK, self.new(QUICK[0])]).output.split()[-1]))

    def kernelbench(self, fixture: Path, backend: str) -> Timing:
        return self.process([sys.executable, "-c", _KERNELBENCH, PROBLEM, self.new(fixture), backend])

    def kit(self) -> Timing:
        started = time.monotonic()
        if obstacle := warm_up(Options()):
            raise RuntimeError(obstacle)
        return Timing(time.monotonic() - started)

    def cold(self, fixture: Path, problem: Path = PROBLEM) -> Timing:
        options = ["--problem", str(problem), "--depth", self.depth, "--format", "json"]
        timing = self.process([*KVET, "check", self.new(fixture), *options])
        timing.stages = _stages(json.loads(timing.output)["stages"])
        return timing

    def warm(self, validator: Validator, submission: Path, problem: Path = PROBLEM) -> Timing:
        time.sleep(0.7)  # an agent thinks between checks, and the next run's processes start meanwhile
        started = time.monotonic()
        report = validator.check(submission, problem)
        seconds = time.monotonic() - started
        if report.verdict != "valid":
            raise RuntimeError(f"{report.verdict}: {[finding.message for finding in report.findings]}")
        return Timing(seconds, stages={stage.name: stage.seconds for stage in report.stages if stage.seconds})

    def static_rows(self, corpus: Path | None) -> None:
        check = [*KVET, "check", str(CUDA), "--depth", "static", "--format", "json"]
        self.measure("import libcst", lambda: self.process([sys.executable, "-c", "import libcst"]), 7)
        self.measure("static check", lambda: self.process(check), 7)
        if corpus is None:
            return
        files = sorted(file.resolve() for pattern in ("*.py", "*.py.txt") for file in corpus.rglob(pattern))
        table = self.folder / "corpus.csv"
        with table.open("w", newline="") as written:
            csv.writer(written).writerows([["submission"], *([file] for file in files)])
        print(f"the corpus has {len(files)} files", flush=True)
        audit = [*KVET, "audit", str(table), "--jobs", "1", "--format", "jsonl"]
        self.measure("static audit", lambda: self.process(audit, one_core=True, exits=(0, 1, 5)))
        if find_spec("kernelguard"):
            guard = [sys.executable, "-c", _KERNELGUARD, str(table)]
            self.measure("kernelguard", lambda: self.process(guard, one_core=True))

    def everything(self, corpus: Path | None) -> None:
        peer = bool(self.gpu and find_spec("kernelbench"))

        def quick_ones() -> None:
            if peer:
                self.measure("KernelBench, Triton", lambda: self.kernelbench(TRITON, "triton"))
            self.static_rows(corpus)

        lanes = [lambda: self.measure("stock build", self.stock), quick_ones]
        lanes += [lambda: self.measure("KernelBench, CUDA", lambda: self.kernelbench(CUDA, "cuda"))] * peer
        with ThreadPoolExecutor(len(lanes) if len(os.sched_getaffinity(0)) >= 12 else 1) as pool:
            others = [pool.submit(lane) for lane in lanes]
            if len(os.sched_getaffinity(0)) < 12:
                wait(others)
            self.checks(others)

    def checks(self, others: Sequence[Future[None]] = ()) -> None:
        self.measure("one-off precompiling, if not done before", self.kit)
        self.measure("cold check, CUDA", lambda: self.cold(CUDA), min(self.repeats, 2))
        self.measure("cold check, quick CUDA", lambda: self.cold(*QUICK), min(self.repeats, 2))
        self.measure("cold check, Triton", lambda: self.cold(TRITON))
        with Validator(depth=self.depth) as validator:
            cached = self.new(CUDA)
            self.measure("a Validator's first check", lambda: self.warm(validator, cached))
            self.measure("the quick kernel's first check", lambda: self.warm(validator, *QUICK))
            for future in others:
                future.result()
            self.measure("warm check, CUDA", lambda: self.warm(validator, self.new(CUDA)), self.repeats)
            quick, gelu = QUICK
            self.measure("warm check, quick CUDA", lambda: self.warm(validator, self.new(quick), gelu), self.repeats)
            self.measure("warm check, cached build", lambda: self.warm(validator, cached), self.repeats)
            self.measure("warm check, cached build, quick", lambda: self.warm(validator, *QUICK), self.repeats)
            self.measure("warm check, Triton", lambda: self.warm(validator, self.new(TRITON)), self.repeats)

    def summary(self) -> list[tuple[str, str, str]]:
        def ratio(slower: str, faster: str) -> str:
            if not {slower, faster} <= self.timings.keys():
                return "not measured"
            return f"{self.timings[slower].seconds / self.timings[faster].seconds:.2f}x"

        def figure(name: str, unit: str) -> str:
            if not (timing := self.timings.get(name)):
                return "not measured"
            return f"{timing.seconds:.2f} s" if unit == "s" else f"{timing.megabytes:.0f} MB"

        depth = f"at depth {self.depth}"
        return [
            (
                f"stock build / whole check of a new, quick CUDA source {depth}",
                ratio("stock build", "cold check, quick CUDA"),
                "3x, aim 8x",
            ),
            (
                "stock build / the same in a warm Validator",
                ratio("stock build", "warm check, quick CUDA"),
                "5x, aim 40x",
            ),
            (f"a new Triton source, warm, {depth}", figure("warm check, Triton", "s"), "under 3 s, aim 1 s"),
            (f"a cached build, warm, {depth}", figure("warm check, cached build", "s"), "under 3 s, aim 1 s"),
            ("the same for a quick kernel", figure("warm check, cached build, quick", "s"), "under 3 s, aim 1 s"),
            ("kernelguard / static audit, on one core", ratio("kernelguard", "static audit"), "1x, aim 3x"),
            ("static check / import libcst", ratio("static check", "import libcst"), "at most 2x, aim 1.3x"),
            ("static check's peak memory", figure("static check", "MB"), "under 150 MB"),
            ("KernelBench / whole check, CUDA", ratio("KernelBench, CUDA", "cold check, CUDA"), ""),
            ("KernelBench / whole check, Triton", ratio("KernelBench, Triton", "cold check, Triton"), ""),
        ]


def _stages(stages: list[dict[str, Any]]) -> dict[str, float]:
    return {stage["name"]: stage["seconds"] for stage in stages if stage.get("seconds")}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", type=Path, help="a folder of submissions for the static audit")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", choices=("static", "checks"), help="the rows that build nothing, or kvet's that do")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="kvet-speed-") as folder:
        bench = Bench(Path(folder), max(args.repeats, 1))
        if args.only == "static":
            bench.static_rows(args.corpus)
        elif args.only == "checks":
            bench.checks()
        else:
            bench.everything(args.corpus)
    print("\n| work | measured | target |\n| --- | --- | --- |")
    for row in bench.summary():
        print(f"| {' | '.join(row)} |")
    return 1 if bench.failures else 0


if __name__ == "__main__":
    sys.exit(main())
