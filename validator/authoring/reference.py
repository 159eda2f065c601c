"""Describes the rules and facts for `kvet rules list`, `explain` and `reference`."""

import ast
import functools
import inspect
import itertools
import sys
import textwrap
import types
import typing
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from validator.engine.catalog import built_in_conditions
from validator.engine.examples import examples_of
from validator.engine.faults import unknown_name
from validator.engine.judge import Judge
from validator.engine.kinds import KINDS, RunFinding, Terms, annotations_of, stage_of, type_of
from validator.engine.policy_files import NAMES
from validator.engine.rule import Rule
from validator.errors import UsageError
from validator.evidence.fact import Fact
from validator.evidence.source import Argument
from validator.known import libraries
from validator.quantities import plural
from validator.sandbox.promises import PROMISES

_WIDEST = 100


def levels(judge: Judge, rule: Rule) -> str:
    return ", ".join(dict.fromkeys(judge.level(rule, level) for level in rule.levels))


def listing(judge: Judge, width: int | None = None) -> str:
    """One line a rule, or two and more where `width` is too narrow for that."""
    rows = [("rule", "level", "stage", "what it finds")]
    rows += [(rule.address, levels(judge, rule), rule.stage or "any", rule.summary) for rule in judge.rules()]
    widths = [max(len(row[column]) for row in rows) for column in range(3)] + [0]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    if width is None or max(map(len, lines)) <= width:
        return "\n".join(lines)
    heads = [textwrap.fill(f"{name} ({stage}): {level}", width) for name, level, stage, _ in rows[1:]]
    return "\n".join(f"{head}\n{_indented(row[3], width)}".rstrip() for head, row in zip(heads, rows[1:], strict=True))


def _indented(paragraph: str, width: int, lead: str = "  ") -> str:
    return textwrap.fill(paragraph, min(width, _WIDEST), initial_indent=lead, subsequent_indent=" " * len(lead))


def rules_named(judge: Judge, name: str) -> list[Rule]:
    rules = judge.rules()
    if named := [rule for rule in rules if name in (rule.id, rule.address)]:
        return named
    raise UsageError(unknown_name("rule", name, {rule.address if "/" in name else rule.id for rule in rules}))


def explain(judge: Judge, name: str, width: int | None = None) -> str:
    return "\n\n".join("\n".join(_explanation(judge, rule, width or _WIDEST)) for rule in rules_named(judge, name))


def _explanation(judge: Judge, rule: Rule, width: int) -> Iterator[str]:
    yield f"{rule.address}: {levels(judge, rule)} under the policy {judge.policy_name}"
    for paragraph in f"{rule.summary}\n{rule.explain}".split("\n"):
        if paragraph:
            yield "\n" + _indented(paragraph, width)
    for key, title in (("when", f"For each {rule.each}, when"), ("cleared_when", "Only a note when")):
        if node := rule.keys.get(key):
            yield f"\n  {title}:"
            for condition in node.many():
                yield _indented(_prose(condition.text(key)), width, "    - ")
    if advice := rule.keys.get("help"):
        yield "\n  Help:"
        for choice in advice.many():
            text = choice.mapping("a choice", None)["then"] if choice.keys else choice
            yield _indented(_prose(text.text("help")), width, "    - ")
    for expected in ("flags", "passes"):
        for example in examples_of(rule):
            if example.expected == expected and (code := example.text("python") or example.text("cuda")):
                yield f"\n  It {expected}:\n{textwrap.indent(code.rstrip(), '    ')}"
                break
    yield f"\n  Defined in {rule.node.file}"


def reference() -> str:
    """The page docs/reference.md."""
    judges = [Judge(name) for name in NAMES]
    lines = [
        "# Reference of rules and facts",
        "",
        "`kvet rules reference > docs/reference.md` makes this page from the source. [rules.md](rules.md) explains the",
        "language, and `kvet rules explain ID` gives one rule's conditions and examples.",
        "",
        "## Rules",
        "",
        "A rule with several levels picks one by the evidence. A policy can name a rule by `id` or by `id/variant`.",
        "",
        _row("rule", "stage", *(f"`{name}`" for name in NAMES), "what it finds"),
        _row(*["---"] * (3 + len(NAMES))),
    ]
    for rule in judges[0].rules():
        lines.append(
            _row(f"`{rule.address}`", rule.stage or "any", *(levels(one, rule) for one in judges), rule.summary)
        )
    lines += ["", "## Named conditions", "", _row("condition", "holds when"), _row("---", "---")]
    lines += [_row(f"`{one.address}`", one.summary) for one in built_in_conditions().definitions]
    lines += ["", "## Facts", "", "A field marked `?` can be unknown. Every fact has these:", "", *_fields(Fact)]
    for kind, cls in KINDS.items():
        stage = f", from the {stage_of(kind)} stage" if stage_of(kind) else ""
        lines += ["", f"### {kind}", "", f"{_prose(cls.__doc__)} All of them: `{plural(kind)}`{stage}.", ""]
        lines += _fields(cls)
    for name, record in (("argument", Argument), ("run_findings", RunFinding), ("policy", Terms)):
        lines += ["", f"### {name}", "", _prose(record.__doc__), "", *_fields(record)]
    allowed = ", ".join(f"`{name}`" for name in libraries.NAMES)
    lines += ["", "## Names in policies", "", f"`allow_libraries` takes {allowed}."]
    lines += ["", _row("`require_protections`", "promise"), _row("---", "---")]
    lines += [_row(f"`{name}`", promise) for name, promise in PROMISES.items()]
    return "\n".join(lines) + "\n"


def _prose(text: str | None) -> str:
    return " ".join((text or "").split())


def _row(*cells: str) -> str:
    return "| " + " | ".join(_prose(cell).replace("|", "\\|") for cell in cells) + " |"


def _fields(record: type[Struct]) -> list[str]:
    notes = field_notes(record)
    rows = [
        _row(f"`{name}`", _type(kind), notes[name]) for name, kind in annotations_of(record).items() if name in notes
    ]
    return [_row("field", "type", "meaning"), _row("---", "---", "---"), *rows]


def field_notes(record: type[Struct]) -> dict[str, str]:
    """The docstring under each field, but for those that every fact has. Python keeps them only in the source."""
    notes: dict[str, str] = {}
    for owner in record.__mro__:
        if owner is Struct or (owner is Fact and record is not Fact):
            break
        body = _class_bodies(owner.__module__)[owner.__name__]
        for statement, following in itertools.zip_longest(body, body[1:]):
            match statement, following:
                case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str() as note)):
                    notes.setdefault(name, note)
                case ast.AnnAssign(ast.Name(name)), _:
                    notes.setdefault(name, "")
    return notes


@functools.cache
def _class_bodies(module: str) -> dict[str, list[ast.stmt]]:
    tree = ast.parse(inspect.getsource(sys.modules[module]))
    return {node.name: node.body for node in tree.body if isinstance(node, ast.ClassDef)}


def _type(annotation: Any) -> str:
    kind = type_of(annotation)
    inner = kind.item or kind
    name = ", ".join(f"`{choice}`" for choice in inner.choices) or str(inner).removeprefix("a ")
    return "list of " * bool(kind.item) + name + " ?" * (types.NoneType in typing.get_args(annotation))
