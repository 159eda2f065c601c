"""Parses one rule and evaluates it. Each expression is compiled on first use."""

import re
from collections.abc import Callable, Hashable, Iterator
from functools import cached_property
from typing import Any, Generic, TypeVar

from validator.engine.documents import Node, check_version
from validator.engine.expressions import Named, Scope, collection, compile_condition, variable
from validator.engine.faults import Fault
from validator.engine.kinds import KINDS, stage_of
from validator.engine.logic import Evaluate, Expression, World, remembered
from validator.engine.loops import Loop, free_reads
from validator.engine.templates import Render, compile_template
from validator.engine.verdict import LEVELS, Finding, Level, Related
from validator.evidence.fact import Fact

REQUIRED = ("id", "level", "each", "message")
_PROSE = ("summary", "explain", "examples")
KEYS = (*REQUIRED, *_PROSE, "version", "variant", "when", "cleared_when", "once", "related", "help", "detail")
FORMAT = 1
NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,79}")
T = TypeVar("T")


class _Text(Generic[T]):
    def __init__(self, node: Node, what: str, compiler: Callable[[str], T]) -> None:
        self.node, self.text, self.compiler = node, node.text(what), compiler

    @cached_property
    def compiled(self) -> T:
        try:
            return self.compiler(self.text)
        except Fault as fault:
            self.node.fail(str(fault))


_Conditions = list[_Text[Expression]]
_Choices = list[tuple[_Conditions, T]]


def _hold(conditions: _Conditions, world: World) -> bool:
    return all(condition.compiled.evaluate(world) for condition in conditions)


def _choose(choices: _Choices[T], world: World) -> T | None:
    return next((value for conditions, value in choices if _hold(conditions, world)), None)


def _render(choices: _Choices[_Text[Render]], world: World) -> str:
    template = _choose(choices, world)
    return template.compiled(world).rstrip() if template else ""


class _Relation:
    def __init__(self, kind: str, slot: Hashable, when: _Conditions, label: _Choices[_Text[Render]]) -> None:
        self.kind, self.slot, self.when, self.label = kind, slot, when, label

    @cached_property
    def _first(self) -> Evaluate:
        loop = Loop(self.slot, collection(self.kind), [condition.compiled for condition in self.when])
        return remembered(
            lambda world: next((world[self.slot] for sure in loop.bind(world) if sure), None), free_reads([loop])
        )

    def find(self, world: World) -> Related | None:
        fact = world[self.slot] = self._first(world)
        return fact and Related(label=_render(self.label, world), path=fact.path, line=fact.line, span=fact.span)


class Rule:
    def __init__(self, node: Node, named: Named, stage: str | None = None) -> None:
        self.node, self._named = node, named
        self.keys = keys = node.mapping("a rule", KEYS, REQUIRED)
        if "version" in keys:
            check_version(keys["version"], "rule", FORMAT)
        self.id = _name(keys["id"], "id")
        self.variant = _name(keys["variant"], "variant") if "variant" in keys else None
        self.address = f"{self.id}/{self.variant}" if self.variant else self.id
        self.each = keys["each"].choice("kind of fact", KINDS)
        self.stage = stage or stage_of(self.each)
        self.once = "once" in keys and keys["once"].boolean("once")
        self.summary = keys["summary"].text("summary").strip() if "summary" in keys else ""
        self.explain = keys["explain"].text("explain").strip() if "explain" in keys else ""

        self._texts: list[_Text[Any]] = []
        scope = {self.each: variable(self.each)}
        self._slot = scope[self.each][0]
        self._when = self._conditions(keys.get("when"), scope)
        self._cleared_when = self._conditions(keys.get("cleared_when"), scope)
        self._level = self._choices(keys["level"], scope, lambda then: then.choice("level", LEVELS))
        self._message, self._help, self._detail = (
            self._templates(keys.get(key), key, scope) for key in ("message", "help", "detail")
        )
        if self._message[-1][0]:
            keys["message"].fail("the last choice of a message has no `if`, so that every finding has one.")
        related = keys["related"].items("related") if "related" in keys else []
        self._related = [self._relation(entry, scope) for entry in related]

    @property
    def levels(self) -> list[Level]:
        return [level for level in LEVELS if any(level == choice for _, choice in self._level)]

    def check(self) -> "Rule":
        """Compiles everything now, so that a mistake shows at load and not on the day that the rule first fires."""
        for text in self._texts:
            _ = text.compiled
        return self

    def findings(self, world: World) -> Iterator[Finding]:
        """At the rule's own levels. A fact for which no choice of level holds gives none."""
        for fact, level, cleared in self._found(world):
            related = tuple(filter(None, [relation.find(world) for relation in self._related]))
            places: list[Fact | Related] = [fact, *related]
            place = next((place for place in places if place.line is not None), fact)
            yield Finding(
                rule=self.id,
                level=level,
                path=place.path,
                line=place.line,
                span=place.span,
                message=_render(self._message, world),
                help=_render(self._help, world) or None,
                detail=_render(self._detail, world),
                variant=self.variant,
                stage=self.stage or getattr(fact, "stage", None),
                related=related,
                cleared=cleared,
            )

    def levels_found(self, world: World) -> Iterator[Level]:
        """The level of each finding, with `note` for a cleared one. No message is made."""
        return ("note" if cleared else level for _, level, cleared in self._found(world))

    def unmet(self, world: World) -> str:
        """Why there is no finding."""
        if not world.get(KINDS[self.each]):
            return f"it has no {self.each} fact"
        for count, condition in enumerate(self._when, 1):
            if not self._matches(world, count):
                return f"no {self.each} gets past `{' '.join(condition.text.split())}`"
        return "no choice of level holds"

    def _found(self, world: World) -> Iterator[tuple[Fact, Level, bool]]:
        """Each fact that gives a finding, its level, and whether it is cleared. It stays in its slot meanwhile."""
        for fact in self._matches(world):
            world[self._slot] = fact
            if level := _choose(self._level, world):
                yield fact, level, bool(self._cleared_when) and _hold(self._cleared_when, world)
                if self.once:
                    return

    def _matches(self, world: World, conditions: int | None = None) -> list[Fact]:
        facts: list[Fact] = world.get(KINDS[self.each], [])
        slot = self._slot
        for condition in self._when[:conditions]:
            if not facts:
                break
            holds = condition.compiled.evaluate
            if condition.compiled.reads:
                facts = [world[slot] for world[slot] in facts if holds(world)]
            elif not holds(world):
                return []
        return facts

    def _text(self, node: Node, what: str, compiler: Callable[[str, Scope, Named], T], scope: Scope) -> _Text[T]:
        self._texts.append(text := _Text(node, what, lambda code: compiler(code, scope, self._named)))
        return text

    def _conditions(self, node: Node | None, scope: Scope) -> _Conditions:
        return [self._text(one, "a condition", compile_condition, scope) for one in node.many()] if node else []

    def _choices(self, node: Node, scope: Scope, read: Callable[[Node], T]) -> _Choices[T]:
        if not isinstance(node.value, list) or not node.value:
            return [([], read(node))]
        choices: _Choices[T] = []
        for entry in node.value:
            if choices and not choices[-1][0]:
                entry.fail("this choice is never reached, because the one before it has no `if`.")
            keys = entry.mapping("a choice", ("if", "then"), ("then",))
            choices.append((self._conditions(keys.get("if"), scope), read(keys["then"])))
        return choices

    def _templates(self, node: Node | None, what: str, scope: Scope) -> _Choices[_Text[Render]]:
        return self._choices(node, scope, lambda then: self._text(then, what, compile_template, scope)) if node else []

    def _relation(self, node: Node, scope: Scope) -> _Relation:
        keys = node.mapping("a related line", ("each", "as", "when", "label"), ("each", "label"))
        kind = keys["each"].choice("kind of fact", KINDS)
        name = keys["as"].text("as") if "as" in keys else kind
        own = variable(kind)
        inner = {**scope, name: own}
        when, label = self._conditions(keys.get("when"), inner), self._templates(keys["label"], "label", inner)
        return _Relation(kind, own[0], when, label)


def _name(node: Node, what: str) -> str:
    if not NAME.fullmatch(node.text(what)):
        node.fail(f"the {what} is lower-case letters, digits and dashes, such as no-device-sync.")
    return node.text(what)
