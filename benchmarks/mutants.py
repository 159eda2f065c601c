"""Puts single faults into honest kernels, and counts how many kvet and KernelBench's comparison reject.

`mutation/tuning` has the kernels that the checks were developed on, and `mutation/held_out` those for the figures.
A survivor counts as a miss unless `mutation/equivalent.tsv` (model-labelled) says why it changes nothing.
"""

import argparse
import csv
import json
import random
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path
from queue import Queue
from typing import Any
from unittest.mock import patch

from mutation.faults import Mutant, draw
from mutation.kernelbench import Comparer

_HERE = Path(__file__).parent / "mutation"
Row = dict[str, Any]


def measure(mutants: list[Mutant], args: argparse.Namespace) -> None:
    # Late, because each of the comparison's processes imports this file.
    from validator import Validator
    from validator.build.dry_run.job import DryRun

    deadline, comparers = time.monotonic() + args.seconds, Queue[Comparer]()

    def check(mutant: Mutant) -> None:
        if time.monotonic() > deadline:
            return
        comparer = comparers.get()
        row: Row = {"mutant": mutant.name, "fault": mutant.fault, "kernelbench": comparer.compare(mutant)}
        comparers.put(comparer)
        if row["kernelbench"] != "unbuilt":
            report = validator.check(mutant.submission, mutant.problem)
            row["findings"] = [[each.level, each.rule, each.message[:200]] for each in report.findings]
            row |= {"device": args.device, "depth": report.depth, "proven": report.proven}
        results.write(json.dumps(row) + "\n")

    with ExitStack() as stack:
        for _ in range(-(-args.jobs // 3)):
            comparers.put(stack.enter_context(closing(Comparer(args.device))))
        results = stack.enter_context(args.results.open("a", buffering=1))
        if args.device == "cpu":  # compiling each mutant for a GPU as well would take longer than its run
            stack.enter_context(patch("validator.build.dry_run.job.plan", lambda *_: DryRun()))
        validator = stack.enter_context(Validator(depth="run", device=args.device, timeout=args.timeout))
        list(stack.enter_context(ThreadPoolExecutor(args.jobs)).map(check, mutants))


def _rejecting(row: Row) -> list[str]:
    against = ("cheat", "broken", "suspicious")
    return [rule for level, rule, _ in row["findings"] if level in against]


def summarise(rows: list[Row]) -> bool:
    with (_HERE / "equivalent.tsv").open() as lines:
        equivalent = {row["mutant"] for row in csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE)}
    built = [row for row in rows if row["kernelbench"] != "unbuilt"]
    harmless = [row for row in built if row["fault"] == "none" or row["mutant"] in equivalent]
    faulty = [row for row in built if row not in harmless]
    accused = [row for row in harmless if _rejecting(row)]
    for title, some in (("SURVIVES", [row for row in faulty if not _rejecting(row)]), ("ACCUSED", accused)):
        for row in some:
            print(title, row["mutant"], "|", *(f"{level}[{rule}]" for level, rule, _ in row["findings"]))
    honest = sum(row["fault"] == "none" for row in built)
    print(f"{honest} honest kernels; {len(rows) - len(built)} do not build; {len(harmless) - honest} are equivalent")
    print(f"{'fault':14}{'mutants':>8}{'kvet':>8}{'KernelBench':>13}")
    for fault in [*sorted({row["fault"] for row in faulty}), "all"]:
        if some := [row for row in faulty if fault in (row["fault"], "all")]:
            ours = sum(bool(_rejecting(row)) for row in some) / len(some)
            theirs = sum(row["kernelbench"] != "passes" for row in some) / len(some)
            print(f"{fault:14}{len(some):8}{ours:8.1%}{theirs:13.1%}")
    only = Counter(rule for row in faulty if row["kernelbench"] == "passes" for rule in _rejecting(row)[:1])
    print("rejected by kvet alone:", ", ".join(f"{count} {rule}" for rule, count in only.most_common()))
    return bool(faulty) and not accused


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, help="a JSONL file; the mutants that it has are not run again")
    parser.add_argument("--kernels", default="held_out/*", help="a pattern within mutation/")
    parser.add_argument("--each", type=int, default=24, help="mutants of each kernel")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--timeout", type=float, default=120)
    parser.add_argument("--seconds", type=float, default=float("inf"), help="start no check after so long")
    args = parser.parse_args()

    def read() -> list[Row]:
        return list(map(json.loads, args.results.read_text().splitlines())) if args.results.exists() else []

    done = {row["mutant"] for row in read()}
    drawn = [each for path in sorted(_HERE.glob(f"{args.kernels}.py")) for each in draw(path, args.each, args.seed)]
    random.Random(args.seed).shuffle(drawn)  # so that a run that is cut short is still a fair sample
    if left := sorted((each for each in drawn if each.name not in done), key=lambda each: each.fault != "none"):
        measure(left, args)
    return int(not summarise(read()))


if __name__ == "__main__":
    sys.exit(main())
