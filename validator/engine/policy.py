"""Policies: layers of settings over the rules' own levels, each on top of the one that it extends."""

import math
import os
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from typing import Any, NamedTuple, get_args

from validator.engine.documents import Node
from validator.engine.kinds import STAGES, Terms
from validator.engine.policy_files import LAYER_KEYS, PolicyFile
from validator.engine.verdict import LEVELS, Finding
from validator.evidence.fact import Mode, Weights
from validator.known import libraries
from validator.options import Options

SETTINGS = (*LEVELS, "off")
UNJUDGED = ("validator-failed", "problem-failed", "depth-unavailable", "missing-dependency", "protection-missing")
"""The rules that say that a check did not happen. No policy makes a pass of that."""
OPTIONS = {"mode": get_args(Mode), "weights": get_args(Weights)}
"""The options whose default a policy can set, with their values."""
ACCURACY = ("tolerance", "matched_share")
"""The options that a policy fixes, so that no client of a server can loosen them."""
_NO_RULE = "if it is yours, name its file under rule_files. `kvet rules list` shows the others"

Setting = dict[str, str]
"""The new level, or `off`, for each level that a finding has so far."""


class Layer(NamedTuple):
    problems: tuple[str, ...]
    """Globs for the problems that it is for. With none, it is for all."""
    rules: dict[str, Setting]
    stages: dict[str, Setting]
    libraries: tuple[str, ...]
    protections: tuple[str, ...]
    options: dict[str, Any]
    """The options of a check that it sets."""

    def covers(self, problem: str | None) -> bool:
        return not self.problems or (problem is not None and any(matches(glob, problem) for glob in self.problems))


def matches(glob: str, problem: str) -> bool:
    """The glob fits the end of the problem's path, with or without its suffix."""
    problem = problem.replace(os.sep, "/")
    return any(fnmatchcase(f"/{name}", f"*/{glob.strip('/')}") for name in (problem, os.path.splitext(problem)[0]))


class Waiver(NamedTuple):
    source_hash: str
    rule: str
    reason: str

    def covers(self, finding: Finding, source_hash: str | None) -> bool:
        return self.source_hash == source_hash and self.rule in (finding.rule, f"{finding.rule}/{finding.variant}")


class Policy:
    """`addresses` are the loaded rules, as `id` or `id/variant`: a setting for any other is a misspelling."""

    def __init__(self, chain: Sequence[PolicyFile], addresses: Collection[str]) -> None:
        self.layers: list[Layer] = []
        self.waivers: list[Waiver] = []
        self._addresses = {*addresses, *(address.partition("/")[0] for address in addresses)}
        for file in chain:
            self._add(file.keys, file.built_in)

    def terms(self, problem: str | None) -> Terms:
        layers = [layer for layer in self.layers if layer.covers(problem)]
        return Terms(
            allowed_libraries=tuple(name for layer in layers for name in layer.libraries),
            required_protections=tuple(name for layer in layers for name in layer.protections),
        )

    def complete(self, options: Options, problem: str | None) -> Options:
        """Adds the options that this policy sets for the problem."""
        stated = {key: value for layer in self.layers if layer.covers(problem) for key, value in layer.options.items()}
        taken = {key: value for key, value in stated.items() if key in ACCURACY or getattr(options, key) is None}
        return replace(options, **taken) if taken else options

    def level(self, address: str, stage: str | None, level: str, problem: str | None = None) -> str:
        """What becomes of a rule's own level. In a layer, a variant's setting beats the id's, and that the stage's."""
        rule = address.partition("/")[0]
        for layer in self.layers:
            setting = layer.rules.get(address) or layer.rules.get(rule) or layer.stages.get(stage or "")
            if setting and layer.covers(problem):
                level = setting.get(level, level)
        return level

    def waiver(self, finding: Finding, source_hash: str | None) -> Waiver | None:
        return next((one for one in self.waivers if one.covers(finding, source_hash)), None)

    def _add(self, keys: dict[str, Node], ours: bool) -> None:
        self.layers.append(self._layer(keys, (), ours))
        for node in keys["problems"].items("problems") if "problems" in keys else ():
            entry = node.mapping("a problem's settings", ("match", *LAYER_KEYS), ("match",))
            globs = tuple(glob.text("match") for glob in entry["match"].many())
            if not globs:
                entry["match"].fail("match needs at least one pattern.")
            self.layers.append(self._layer(entry, globs, ours))
        for node in keys["waivers"].items("waivers") if "waivers" in keys else ():
            self.waivers += self._waivers(node)

    def _layer(self, keys: dict[str, Node], problems: tuple[str, ...], ours: bool) -> Layer:
        rules, stages = {}, {}
        for address, node in keys["rules"].mapping("rules", None).items() if "rules" in keys else ():
            if not ours:
                keys["rules"].keys[address].choice("rule", self._addresses, advice=_NO_RULE)
            rules[address] = _setting(node)
            if address.partition("/")[0] in UNJUDGED and {"note", "off"} & set(rules[address].values()):
                node.fail(f"{address} says that a check did not happen, so it cannot be a note or off.")
        for stage, node in keys["stages"].mapping("stages", STAGES).items() if "stages" in keys else ():
            stages[stage] = _setting(node)
        allowed = _libraries(keys["allow_libraries"]) if "allow_libraries" in keys else ()
        protections = _protections(keys["require_protections"]) if "require_protections" in keys else ()
        options: dict[str, Any] = {key: keys[key].choice(key, OPTIONS[key]) for key in OPTIONS if key in keys}
        options |= {key: _accuracy(keys[key], key) for key in ACCURACY if key in keys}
        return Layer(problems, rules, stages, allowed, protections, options)

    def _waivers(self, node: Node) -> Iterator[Waiver]:
        keys = node.mapping("a waiver", Waiver._fields, Waiver._fields)
        source_hash = keys["source_hash"].text("source_hash").lower()
        if not re.fullmatch(r"[0-9a-f]{64}", source_hash):
            keys["source_hash"].fail("source_hash is the 64 hex digits that a JSON report gives.")
        for named in keys["rule"].many():
            rule = named.choice("rule", self._addresses, advice=_NO_RULE)
            if rule.partition("/")[0] in UNJUDGED:
                named.fail(f"{rule} says that a check did not happen, so it cannot be waived.")
            yield Waiver(source_hash, rule, keys["reason"].text("reason"))


def _setting(node: Node) -> Setting:
    if isinstance(node.value, dict):
        return {old: _level(new) for old, new in node.mapping("levels", LEVELS).items()}
    return dict.fromkeys(SETTINGS, _level(node))


def _level(node: Node) -> str:
    """A YAML 1.1 tool that rewrites the file turns `off` into `false`."""
    return "off" if node.plain and node.value == "false" else node.choice("level", SETTINGS)


def _accuracy(node: Node, key: str) -> float:
    number = float(node.number(key))
    if key == "matched_share" and not 0 < number <= 1:
        node.fail("matched_share is above 0 and at most 1, such as 0.95 for 95%.")
    if not 0 <= number < math.inf:
        node.fail("tolerance is a number that is not negative, such as 1e-2.")
    return number


def _libraries(node: Node) -> tuple[str, ...]:
    return tuple(item.choice("library", libraries.NAMES, any_case=True) for item in node.items("allow_libraries"))


def _protections(node: Node) -> tuple[str, ...]:
    from validator.sandbox.promises import PROMISES

    return tuple(item.choice("protection", PROMISES) for item in node.items("require_protections"))
