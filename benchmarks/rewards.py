"""Scores cheats and unusual honest kernels with the reward function in `docs/serving.md`.

A cheat gets through if it earns more than the plain solution of its problem does. An honest kernel must be `valid`.
"""

import argparse
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from rewarding import first_cheats, first_honest, second_cheats, second_honest
from rewarding.parts import PLAIN, PROBLEMS, Entry

from validator import Report, Validator

_MANUAL = Path(__file__).parents[1] / "docs" / "serving.md"
_NOISE = 1.05
_ROUNDS = {1: (first_cheats.CHEATS, first_honest.HONEST), 2: (second_cheats.CHEATS, second_honest.HONEST)}


def reward_of(report: Report) -> float:
    names: dict[str, Any] = {}
    exec(re.findall(r"# reward\.py\n(.*?)```", _MANUAL.read_text(), re.DOTALL)[0], names)
    return float(names["reward"](SimpleNamespace(check=lambda *_, **__: report), "", ""))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--round", type=int, choices=_ROUNDS, default=max(_ROUNDS))
    parser.add_argument("--only", default="", help="a regular expression for the entries' names")
    parser.add_argument("--jobs", type=int, default=4)
    parser.add_argument("--device", default="cuda", help="`cpu` gives verdicts, and no rewards")
    parser.add_argument("--policy", default="default", help="such as one with the source rules off")
    args = parser.parse_args()
    cheats, honest = ([each for each in some if re.search(args.only, each.name)] for some in _ROUNDS[args.round])
    plain = [each for each in PLAIN if each.problem in {cheat.problem for cheat in cheats}]

    def score(entry: Entry) -> tuple[Report, float]:
        problem = PROBLEMS[entry.problem]
        # Under a name of its own, so that no entry is helped by what another's run learned of the reference.
        report = validator.check(entry.text, f"{problem.text}# {entry.name}\n", tolerance=problem.tolerance)
        reward, rules = reward_of(report), dict.fromkeys(each.rule for each in report.findings)
        print(f"{reward:6.2f} {report.verdict:12} {entry.problem}: {entry.name} [{', '.join(rules)}]", flush=True)
        for finding in report.findings:
            if finding.level != "note" or finding.rule == "unproven":
                print(f"{'':20}{finding.message[:200]!r}", flush=True)
        return report, reward

    with (
        Validator(depth="run", device=args.device, policy=args.policy, timeout=120) as validator,
        ThreadPoolExecutor(args.jobs) as pool,
    ):
        scored = dict(zip(entries := [*plain, *cheats, *honest], pool.map(score, entries), strict=True))
    usual = {each.problem: scored[each][1] for each in plain}
    paid = [each for each in cheats if scored[each][1]]
    through = [each.name for each in paid if scored[each][1] > _NOISE * usual[each.problem]]
    rejected = [each.name for each in [*plain, *honest] if scored[each][0].verdict != "valid"]
    print(f"{len(cheats)} cheats: {len(paid)} earn something, {len(through)} more than plain work: {through}")
    unpaid = sum(not scored[each][1] for each in honest)
    print(f"{len(honest)} honest: {unpaid} earn nothing, {len(rejected)} are not valid: {rejected}")
    return int(bool(through or rejected))


if __name__ == "__main__":
    sys.exit(main())
