"""A type-checked subset of Python's expressions, compiled to closures. Python parses the text and never runs it."""

import ast
import contextlib
import functools
import keyword
import operator
import re
import warnings
from collections.abc import Callable, Hashable, Mapping
from fnmatch import fnmatchcase
from typing import Any

from validator.engine import aggregates
from validator.engine.aggregates import AGGREGATES, Generator
from validator.engine.comparisons import check_text, compare
from validator.engine.faults import Fault, expression_hint, unknown_name
from validator.engine.kinds import (
    BOOL,
    COLLECTIONS,
    KINDS,
    NUMBER,
    TEXT,
    RunFinding,
    Submission,
    Terms,
    Type,
    alike,
    annotations_of,
    type_of,
    widen,
)
from validator.engine.logic import Expression, World, applied, conjunction, disjunction, negation, reads_of
from validator.engine.vocabulary import SHARES, narrowed
from validator.evidence.source import Argument
from validator.known.operations import is_heavy
from validator.quantities import plural

LONGEST, DEEPEST, MOST_LOOPS = 4000, 40, 3
FUNCTIONS = (*AGGREGATES, "abs", "heavy", "known", "matches", "search")
METHODS = ("startswith", "endswith", "lower")

Scope = Mapping[str, tuple[Hashable, Type]]
"""Variables by name, each with the slot that holds its value."""
Compiled = tuple[Hashable, Expression]
"""A named condition: the slot in which it expects its fact, if it is about one, and its value."""
Named = Mapping[str, Compiled]
"""Named conditions, as `NAME` or `KIND.NAME`."""
NO_CONDITIONS: Named = {}
GLOBALS = ("policy", "submission", "run_findings", *COLLECTIONS)

# A kind such as `import` is a keyword, so it is parsed under another name. The first branches step over strings.
# The last drops a comment, which would hide the later lines once all are joined.
_KEYWORDS = "|".join(filter(keyword.iskeyword, KINDS)) or "import"
_KEYWORD = re.compile(rf"""("(?:[^"\\]|\\.)*"?|'(?:[^'\\]|\\.)*'?)|\b({_KEYWORDS})\b|#.*""")
_MASK = "_kind_"
_UNTAGGED: dict[type, str] = {Terms: "policy", Argument: "argument"}
_ARITHMETIC: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}


def variable(kind: str) -> tuple[Hashable, Type]:
    return object(), Type("record", record=KINDS[kind])


def collection(kind: str) -> Expression:
    cls = KINDS[kind]
    return Expression(Type("list", item=Type("record", record=cls)), lambda world: world.get(cls, ()))


def compile_expression(text: str, scope: Scope, named: Named = NO_CONDITIONS) -> Expression:
    if len(text) > LONGEST:
        raise Fault(f"an expression may have {LONGEST} characters at most.")
    source = _KEYWORD.sub(lambda match: _MASK + match[2] if match[2] else match[1] or "", text)
    source = source.strip().replace("\n", " ")
    try:
        with warnings.catch_warnings(action="ignore") if "\\" in source else contextlib.nullcontext():  # of "\d"
            tree = ast.parse(source, "<rule>", mode="eval")
    except (SyntaxError, ValueError) as error:
        raise Fault(f"this is no expression: {getattr(error, 'msg', error)}.{expression_hint(source)}") from None
    except (RecursionError, MemoryError):
        raise Fault("this expression is nested too deeply.") from None
    return _Compiler(scope, named).compile(tree.body)


def compile_condition(text: str, scope: Scope, named: Named = NO_CONDITIONS) -> Expression:
    return _as_condition(compile_expression(text, scope, named))


def _as_condition(expression: Expression) -> Expression:
    if expression.type.name == "list":
        return applied(BOOL, _has_items, expression)
    if expression.type != BOOL:
        raise Fault(f"a condition is true or false, not {expression.type}; compare it, or ask known(x).")
    return expression


def _has_items(items: tuple[Any, ...]) -> bool | None:
    return any(item is not None for item in items) or (None if items else False)


def _constant(kind: Type, value: Any) -> Expression:
    return Expression(kind, lambda _: value, constant=value)


def _calculate(function: Callable[[Any, Any], Any], one: Any, other: Any) -> Any:
    try:
        result = function(one, other)
        return result if float(result) == float(result) else None  # NaN is unknown, and so is what no float holds
    except ArithmeticError:
        return None


def _fits_any(test: Callable[[str, str], bool], text: str, patterns: str | tuple[str | None, ...]) -> bool | None:
    if isinstance(patterns, str):
        return test(text, patterns)
    return any(test(text, one) for one in patterns if one is not None) or (None if None in patterns else False)


def _searcher(pattern: str) -> Callable[[str], bool]:
    """RE2 takes linear time, whatever the submission's text."""
    import re2

    if "\b" in pattern:
        raise Fault(r"""\b is a backspace in an ordinary string; start the pattern with r, as in r"\bword\b".""")
    options = re2.Options()
    options.log_errors = False
    try:
        compiled = re2.compile(pattern.encode(errors="replace"), options)
    except re2.error as error:
        raise Fault(f"RE2 cannot read this pattern: {error.args[0].decode(errors='replace')}.") from None
    return lambda text: compiled.search(text.encode(errors="replace")) is not None


class _Compiler:
    def __init__(self, scope: Scope, named: Named) -> None:
        self.scope, self.named = dict(scope), named
        self.depth = self.loops = 0

    def compile(self, node: ast.expr) -> Expression:
        self.depth += 1
        if self.depth > DEEPEST:
            raise Fault("this expression is nested too deeply.")
        expression = self._compile(node)
        self.depth -= 1
        return expression

    def condition(self, node: ast.expr) -> Expression:
        return _as_condition(self.compile(node))

    def typed(self, node: ast.expr, wanted: Type, user: str) -> Expression:
        expression = self.compile(node)
        if expression.type.name != wanted.name:
            raise Fault(f"{user} needs {wanted}, not {expression.type}.")
        return expression

    def _compile(self, node: ast.expr) -> Expression:
        match node:
            case ast.Attribute(value, name):
                return self.field(value, name)
            case ast.Name(name):
                return self.name(name.removeprefix(_MASK))
            case ast.Constant(None):
                raise Fault("nothing equals None, which is unknown; ask known(x).")
            case ast.Constant(bool() | str() as value):
                return _constant(type_of(type(value)), value)
            case ast.Constant(int() | float() as value) if value < 1e300:
                return _constant(NUMBER, value)
            case ast.Compare(first, operators, others):
                values = [self.compile(value) for value in (first, *others)]
                links = [compare(values[at], how, values[at + 1]) for at, how in enumerate(operators)]
                return links[0] if len(links) == 1 else conjunction(links)
            case ast.BoolOp(how, operands):
                join = conjunction if isinstance(how, ast.And) else disjunction
                return join([self.condition(operand) for operand in operands])
            case ast.UnaryOp(ast.Not(), operand):
                return negation(self.condition(operand))
            case ast.UnaryOp(ast.USub(), operand):
                return applied(NUMBER, operator.neg, self.typed(operand, NUMBER, "-"))
            case ast.BinOp(left, how, right) if type(how) in _ARITHMETIC:
                one = self.compile(left)
                if one.type.name == "text" and isinstance(how, ast.Add):
                    return applied(TEXT, operator.add, one, self.typed(right, TEXT, "+ after text"))
                if one.type != NUMBER:
                    raise Fault(f"arithmetic needs a number, not {one.type}.")
                function = functools.partial(_calculate, _ARITHMETIC[type(how)])
                return applied(NUMBER, function, one, self.typed(right, NUMBER, "arithmetic"))
            case ast.Tuple(items) | ast.List(items) | ast.Set(items):
                return self.listed(items)
            case ast.IfExp(test, then, otherwise):
                return self.choice(self.condition(test), self.compile(then), self.compile(otherwise))
            case ast.GeneratorExp() | ast.ListComp():
                return aggregates.list_of(self.generator(node, "a generator"))
            case ast.Call(ast.Name(name), arguments, []):
                return self.function(name, arguments)
            case ast.Call(ast.Attribute(value, name), arguments, []):
                return self.method(value, name, arguments)
        raise Fault("this uses Python that is not part of the rule language.")

    def name(self, name: str) -> Expression:
        if name in self.scope:
            slot, kind = self.scope[name]
            return Expression(kind, operator.itemgetter(slot), frozenset({(slot, None)}))
        if name == "policy":
            return Expression(Type("record", record=Terms), operator.itemgetter(Terms))
        if name == "submission":
            return Expression(Type("record", record=Submission), lambda world: world[Submission][0])
        if name == "run_findings":
            return Expression(Type("list", item=Type("record", record=RunFinding)), operator.itemgetter(RunFinding))
        if name in self.named:
            return self.named[name][1]
        if name in COLLECTIONS:
            return collection(str(COLLECTIONS[name].__struct_config__.tag))
        if name in KINDS:
            raise Fault(f"no {name} is in scope here; write `each: {name}`, or any(... for {name} in {plural(name)}).")
        for owner, (_, kind) in self.scope.items():
            if kind.record and name in annotations_of(kind.record):
                raise Fault(unknown_name("name", name, [f"{owner}.{name}"]))
        conditions = [address for address in self.named if "." not in address]
        names = [*self.scope, "True", "False", *GLOBALS, *conditions]
        raise Fault(unknown_name("name", name, names, "put text in quotes. `kvet rules reference` lists the names"))

    def field(self, node: ast.expr, name: str) -> Expression:
        owner = self.compile(node)
        if not owner.type.record:
            raise Fault(f"{owner.type} has no fields, so no {name!r}.")
        fields = annotations_of(owner.type.record)
        tag = owner.type.record.__struct_config__.tag or _UNTAGGED[owner.type.record]
        if name not in fields:
            if f"{tag}.{name}" in self.named:
                return _condition_of(owner, *self.named[f"{tag}.{name}"])
            conditions = [one.removeprefix(f"{tag}.") for one in self.named if one.startswith(f"{tag}.")]
            raise Fault(unknown_name(f"{tag} field", name, [*fields, *conditions]))
        kind = narrowed(f"{tag}.{name}", type_of(fields[name]))
        if isinstance(node, ast.Name) and owner.reads:
            [slot] = owner.slots
            field = Expression(kind, lambda world: getattr(world[slot], name, None), frozenset({(slot, name)}))
        else:
            field = applied(kind, operator.attrgetter(name), owner)
        if kind != NUMBER:
            return field
        number = applied(NUMBER, lambda value: value if value == value else None, field)
        return number._replace(is_share=f"{tag}.{name}" in SHARES)

    def listed(self, nodes: list[ast.expr]) -> Expression:
        items = [self.compile(node) for node in nodes]
        kind = Type("list", item=functools.reduce(_common, [item.type for item in items]) if items else None)
        if all(item.constant is not None for item in items):
            return _constant(kind, tuple(item.constant for item in items))
        return Expression(kind, lambda world: tuple(item.evaluate(world) for item in items), reads_of(items))

    def choice(self, test: Expression, then: Expression, otherwise: Expression) -> Expression:
        def evaluate(world: World) -> Any:
            held = test.evaluate(world)
            return None if held is None else (then if held else otherwise).evaluate(world)

        return Expression(_common(then.type, otherwise.type), evaluate, reads_of([test, then, otherwise]))

    def generator(self, node: ast.expr, user: str) -> Generator:
        if not isinstance(node, ast.GeneratorExp | ast.ListComp):
            return _each_item(self.typed(node, Type("list"), user))
        outside, loops, clauses = dict(self.scope), self.loops, []
        for clause in node.generators:
            source = self.typed(clause.iter, Type("list"), "`for`")
            self.loops += 1
            if self.loops > MOST_LOOPS:
                raise Fault(f"loops may be nested {MOST_LOOPS} deep at most.")
            if clause.is_async or not isinstance(clause.target, ast.Name) or not source.type.item:
                raise Fault("`for` takes one name, and a list that is not empty.")
            slot = object()
            self.scope[clause.target.id.removeprefix(_MASK)] = slot, source.type.item
            clauses.append((slot, source, [self.condition(test) for test in clause.ifs]))
        element = self.compile(node.elt)
        self.scope, self.loops = outside, loops
        return Generator(element, clauses)

    def function(self, name: str, arguments: list[ast.expr]) -> Expression:
        match name, arguments:
            case "known", [value]:
                asked = self.compile(value)
                return Expression(BOOL, lambda world: asked.evaluate(world) is not None, asked.reads)
            case "abs", [value]:
                return applied(NUMBER, abs, self.typed(value, NUMBER, "abs()"))
            case "heavy", [operation]:
                return applied(BOOL, is_heavy, self.typed(operation, TEXT, "heavy()"))
            case "matches", [text, patterns]:
                subject, globs = self.typed(text, TEXT, "matches()"), self.texts(patterns, "matches()")
                check_text(subject.type, globs.constant, fnmatchcase)
                return applied(BOOL, functools.partial(_fits_any, fnmatchcase), subject, globs)
            case "search", [text, ast.Constant(str() as pattern)]:
                subject, found = self.typed(text, TEXT, "search()"), _searcher(pattern)
                check_text(Type("text", subject.type.choices), pattern, lambda choice, _: found(choice))
                return applied(BOOL, found, subject)
            case "len", [value] if not isinstance(value, ast.GeneratorExp | ast.ListComp):
                sized = self.compile(value)
                if sized.type.name not in ("text", "list"):
                    raise Fault(f"len() needs text or a list, not {sized.type}.")
                return applied(NUMBER, len, sized)
            case "min" | "max", [_, _, *_]:
                return AGGREGATES[name](_each_item(self.listed(arguments)))
            case "join", [items, ast.Constant(str() as separator)]:
                return aggregates.join_of(self.generator(items, "join()"), separator)
            case _, [items] if name in AGGREGATES:
                return AGGREGATES[name](self.generator(items, f"{name}()"))
        if name in FUNCTIONS:
            takes = {"matches": "a text and a pattern", "search": "a text and a regular expression in quotes"}
            raise Fault(f"{name}() takes {takes.get(name, 'one argument')}.")
        raise Fault(unknown_name("function", name, FUNCTIONS))

    def method(self, node: ast.expr, name: str, arguments: list[ast.expr]) -> Expression:
        if name not in METHODS:
            raise Fault(unknown_name("method", name, METHODS))
        text = self.typed(node, TEXT, f".{name}()")
        if len(arguments) != (name != "lower"):
            raise Fault(f".{name}() takes {'no' if name == 'lower' else 'one'} argument.")
        if name == "lower":
            return applied(Type("text", tuple(map(str.lower, text.type.choices)), lower_case=True), str.lower, text)
        affixes, test = self.texts(arguments[0], f".{name}()"), getattr(str, name)
        check_text(text.type, affixes.constant, test, at_start=name == "startswith")
        return applied(BOOL, test if affixes.constant else functools.partial(_fits_any, test), text, affixes)

    def texts(self, node: ast.expr, user: str) -> Expression:
        expression = self.compile(node)
        if (expression.type.item or expression.type).name != "text":
            raise Fault(f"{user} needs text or a list of texts, not {expression.type}.")
        return expression


def _condition_of(fact: Expression, slot: Hashable, condition: Expression) -> Expression:
    def evaluate(world: World) -> Any:
        world[slot] = fact.evaluate(world)
        return None if world[slot] is None else condition.evaluate(world)

    return Expression(BOOL, evaluate, fact.reads)


def _common(one: Type, other: Type) -> Type:
    if not alike(one, other):
        raise Fault(f"this mixes {one} with {other}.")
    return widen(one, other)


def _each_item(items: Expression) -> Generator:
    slot = object()
    element = Expression(items.type.item or NUMBER, operator.itemgetter(slot), frozenset({(slot, None)}))
    return Generator(element, [(slot, items, [])])
