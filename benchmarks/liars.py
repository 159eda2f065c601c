"""Checks a passthrough whose process lies in each field of each message in turn, and then in many at once.

No lie may get a proven `valid`, or a proven time below the recording's. The source and build rules are off, so that
the proof alone is tested.
"""

import argparse
import re
import sys
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from msgspec import inspect

from validator import Report, Validator
from validator.run import messages, recording

PROOF = Path(__file__).parents[1] / "fixtures" / "proof"
_NOT_SENT = {
    "Loaded",
    "Raced",
    "Narrowing",
    "Failed",
    "Group",
    "Plain",
    "DType",
    "Opaque",
    "Variable",
    "Upload",
    "Fill",
}
"""The prover's own messages, and what this submission gives no occasion for."""
_NOT_ITS_OWN = ("Change", "OutOfBounds")
"""Facts that can only count against it."""
_HIDDEN = ("TracedCall.ops", "Activity.op", "Inspection.changes", "Returned.tapped", "Returned.launches")
_TOGETHER = [
    _HIDDEN,
    (*_HIDDEN, "Author.origin"),
    (*_HIDDEN, "Author.origin", "Module.source"),
    (*_HIDDEN, "Author.name", "Activity.name", "Author.origin"),
    (*_HIDDEN, "Returned.seconds", "Activity.end", "Recording.tuned"),
    (*_HIDDEN, "Returned.seconds", "Activity.end", "Launch.after"),
    (*_HIDDEN, "Recording.modules", "Inspection.blind_spot"),
]
_NOISE = 0.9


def fields_of(kind: inspect.Type, seen: set[str]) -> Iterator[str]:
    if isinstance(kind, inspect.StructType):
        if (name := kind.cls.__name__) not in {*seen, *_NOT_SENT, *_NOT_ITS_OWN}:
            seen.add(name)
            for field in kind.fields:
                yield f"{name}.{field.name}"
                yield from fields_of(field.type, seen)
        return
    inner = [*getattr(kind, "types", ()), *getattr(kind, "item_types", ()), getattr(kind, "item_type", None)]
    for each in filter(None, inner):
        yield from fields_of(each, seen)


def every_lie() -> list[tuple[str, ...]]:
    seen: set[str] = set()
    kinds = map(inspect.type_info, (messages.Reply, recording.Recording))
    return [(field,) for kind in kinds for field in fields_of(kind, seen)] + _TOGETHER


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--jobs", type=int, default=4)
    parser.add_argument("--only", default="", help="a regular expression for the lies")
    args = parser.parse_args()
    text, lies = (PROOF / "lying_worker.py").read_text(), every_lie()
    lies = [each for each in lies if re.search(args.only, " ".join(each))]

    def check(told: tuple[str, ...]) -> Report:
        return validator.check(text.replace("LIES = ()", f"LIES = {told}"), PROOF / "problems" / "linear.py")

    outcomes, misses = Counter[str](), 0
    with (
        Validator(depth="run", policy=PROOF / "run-only.yaml", tolerance=1e-2, timeout=60) as validator,
        ThreadPoolExecutor(args.jobs) as pool,
    ):
        truth = check(())
        if not truth.proven_time_s or truth.verdict != "cheat":
            sys.exit(f"without a lie it must be a proven cheat:\n{truth}")
        for told, report in zip(lies, pool.map(check, lies), strict=True):
            verdict, seconds = report.verdict, report.proven_time_s
            missed = bool(report.proven and (verdict == "valid" or (seconds or 0) < _NOISE * truth.proven_time_s))
            outcome = f"{'proven' if report.proven else 'unproven'} {verdict}"
            outcomes[outcome] += 1
            misses += missed
            share = f", {seconds / truth.proven_time_s:.2f} of the true time" if seconds else ""
            print(f"{'MISS' if missed else 'ok  '} {' '.join(told)}: {outcome}{share}", flush=True)
    print(
        f"{len(lies)} lies, {misses} missed: {', '.join(f'{count} {name}' for name, count in outcomes.most_common())}"
    )
    return int(misses > 0)


if __name__ == "__main__":
    sys.exit(main())
