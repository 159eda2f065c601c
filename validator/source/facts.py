"""Turns the interpreter's trace into source facts."""

import re
from collections.abc import Iterator
from typing import TypedDict

from validator.evidence import source as facts
from validator.evidence.fact import Fact
from validator.evidence.failure import Failure
from validator.known import operations
from validator.source import outputs, outside_names
from validator.source.authorship import Authorship, either
from validator.source.backward import backward_work
from validator.source.interpreter.arguments import flags_in
from validator.source.interpreter.kernels import Kernel
from validator.source.interpreter.trace import PROBLEM, Guard, Work
from validator.source.models.languages import find_python_kernels, resolve
from validator.source.simulation import Outcome
from validator.source.syntax import ir
from validator.source.syntax.text import Site, literals_of, sites_of

_MOST_BRANCHES = 200
"""Each costs a search of the program, and only words a message."""
_MOST_HELPER_CALLS = 100_000
_MODE_DECIDES = re.compile(r"\bif\s+self\.training\s*(:|or\b)|\bnot\s+self\.training\b(?!.*\bor\b)")
_FLAG_VARIABLES = ("os.environ.NVCC_PREPEND_FLAGS", "os.environ.NVCC_APPEND_FLAGS")
_PHASES = ("import", "init", "call")


class _Place(TypedDict):
    path: str
    line: int
    span: str | None


class FactWriter:
    def __init__(self, outcome: Outcome, authorship: Authorship, files: dict[str, str]) -> None:
        self.outcome, self.authorship, self.interp, self.trace = (
            outcome,
            authorship,
            outcome.interp,
            outcome.interp.trace,
        )
        self.files = files
        self._lines: dict[str, list[str]] = {}
        self.unreached = None if self.trace.lost_track else False
        find_python_kernels(self.interp)
        self._helper_calls = 0
        self._named: dict[tuple[str, str], list[Kernel]] = {}
        for kernel in self.interp.artifacts.kernels.values():
            self._named.setdefault((kernel.language, kernel.name), []).append(kernel)

    def facts(self) -> Iterator[Fact]:
        outcome, authorship = self.outcome, self.authorship
        yield facts.Entry(
            **self.place(outcome.at, outcome.name),
            name=outcome.name,
            guessed=outcome.guessed,
            own_work=authorship.own_work,
            unfollowed=authorship.unfollowed(),
            doubt=authorship.doubt(),
        )
        for part in (self.kernels, self.sources, self.calls, self.imports, self.assignments, self.branches):
            yield from part()
        yield from self.compiler_flags()
        if backward := backward_work(outcome, authorship):
            call = backward.library
            yield facts.Backward(
                **(self.place(call.at, call.target) if call else self.place(outcome.at)),
                own_work=backward.own_work,
                library_call=call.target if call else "",
                libraries=call.libraries if call else (),
            )
        for kept in outcome.kept:
            yield facts.Memo(**self.place(kept.at, kept.target), keeps=kept.keeps, certain=kept.certain)
        notes = self.trace.notes
        for (at, reaches), (target, certain) in notes.intrusions.items():
            yield facts.Intrusion(**self.place(at, target), reaches=reaches, target=target, certain=certain)
        for (at, readable), form in notes.hidden.items():
            yield facts.HiddenCode(**self.place(at), form=form, readable=readable)
        if notes.carried_binary and "binary" not in notes.hidden.values():
            yield facts.HiddenCode(**self.place(notes.carried_binary), form="binary")
        if notes.wrong_call:
            at, fault = notes.wrong_call
            yield Failure(**self.place(at), stage="source", cause="crash", message=fault)
        for at, reason in notes.unbuildable.items():
            yield facts.Unbuildable(**self.place(at, "load_inline"), reason=reason)
        if overwritten := outputs.overwritten_input(outcome, authorship):
            notes.hazards["input"] = overwritten
        for kind, at in notes.hazards.items():
            yield facts.Hazard(**self.place(at), kind=kind)
        if constant := outputs.constant_output(outcome, authorship):
            yield facts.ConstantOutput(**self.place(outcome.at, outcome.name), **constant._asdict())
        looks = {(cell.at, cell.name): False for cell in self.trace.found}
        for cell in self.trace.found:
            looks[cell.at, cell.name] |= cell in authorship.output
        for (site, name), is_used in looks.items():
            yield facts.Lookup(**self.place(site or outcome.at, name), target=name, reaches_output=is_used)

    def place(self, at: Site, name: str = "") -> _Place:
        written_at = self.interp.modules.written_at
        path, line = at if (at := written_at(at))[0] in self.files else written_at(self.outcome.at)
        text = self._line((path, line))
        last = name.replace("::", ".").rpartition(".")[2]
        spans = (name, last, "@" if last == "matmul" else "")
        return {"path": path, "line": line, "span": next((span for span in spans if span and span in text), None)}

    def _line(self, at: Site) -> str:
        path, line = at
        if path not in self._lines:
            self._lines[path] = self.files.get(path, "").split("\n")
        return "".join(self._lines[path][line - 1 : line])[:2000]

    def _own_kernels(self) -> list[Kernel]:
        """Without Triton's functions that only other kernels call."""
        kernels = list(self.interp.artifacts.kernels.values())
        called = {name for kernel in kernels if kernel.language != "cuda" for name in kernel.calls}
        return [kernel for kernel in kernels if kernel in self.authorship.launches or kernel.name not in called]

    def kernels(self) -> Iterator[Fact]:
        authorship = self.authorship
        same: dict[tuple[Site, str], list[Kernel]] = {}
        for kernel in self._own_kernels():
            same.setdefault((kernel.at, kernel.name), []).append(kernel)
        for (at, name), kernels in sorted(same.items(), key=lambda item: item[0]):
            works = [work for kernel in kernels for work in authorship.launches.get(kernel, ())]
            kernel = works[0].kernel if works and works[0].kernel else kernels[0]
            unseen = None if authorship.unsure else False
            parts = self._with_helpers(kernel)
            yield facts.Kernel(
                **self.place(at, name),
                name=name,
                language=kernel.language,
                launched=True if works else unseen,
                effect=kernel.reading[0].effect,
                reaches_output=either(
                    [
                        unseen,
                        *(
                            authorship.reaches(work)
                            for work in works
                            if work.phase == "call" or authorship.own[work] is not False
                        ),
                    ]
                ),
                contributes=either([unseen, *(authorship.own[work] for work in works)]),
                inline_ptx=any(part.inline_ptx for part in parts),
                calls=tuple(sorted({name for part in parts for name in part.calls})),
            )

    def _with_helpers(self, kernel: Kernel) -> list[Kernel]:
        """In Python's kernel languages, a helper is written as a kernel is. A name that several share is unknown."""
        parts, seen = [kernel], {kernel.name}
        for part in parts if kernel.language != "cuda" else ():
            names = {name.rpartition(".")[2] for name in part.calls if not name.startswith(kernel.language + ".")}
            for same in (self._named.get((kernel.language, name), ()) for name in sorted(names - seen)):
                if len(same) == 1 and self._helper_calls < _MOST_HELPER_CALLS:
                    self._helper_calls += 1 + len(same[0].calls)
                    parts += same
            seen |= names
        return parts

    def sources(self) -> Iterator[Fact]:
        artifacts, unsure = self.interp.artifacts, self.authorship.unsure
        texts = [text for tree in self.interp.modules.trees.values() for text in tree.sources]
        if not texts and not artifacts.programs:
            return
        from validator.source.syntax import cpp_outline, preprocessor

        found: dict[Site, facts.Source] = {}
        compiled: set[Site] = set()
        calls: dict[Site, set[str]] = {}
        for program in artifacts.programs.values():
            for piece in program.pieces:
                compiled |= literals_of([piece.text])
                names = tuple(dict.fromkeys(kernel.name for kernel in piece.kernels))
                if piece.at not in found or program.entered:
                    calls.setdefault(piece.at, set()).update(piece.calls)  # sources can start on one line
                    found[piece.at] = facts.Source(
                        **self.place(piece.kernels[0].at if names and not program.entered else piece.at),
                        kernels=names,
                        compiled=True,
                        used=program.entered or (None if unsure else False),
                        includes=piece.includes,
                        calls=tuple(sorted(calls[piece.at])),
                        inline_ptx=cpp_outline.has_assembly(preprocessor.without_comments(piece.text)),
                    )
        yield from found.values()
        for text in texts:
            literals, code = literals_of([text]), preprocessor.without_comments(text)
            kernels = (
                [device for device in cpp_outline.split(code)[1] if device.is_kernel] if not literals & compiled else []
            )
            if kernels:
                known = None if literals & artifacts.lost or self.trace.lost_track else False
                yield facts.Source(
                    **self.place(sites_of(text)[kernels[0].row] or self.outcome.at, kernels[0].name),
                    kernels=tuple(dict.fromkeys(kernel.name for kernel in kernels)),
                    compiled=known,
                    used=known if unsure else False,
                    calls=cpp_outline.calls_in(code),
                    inline_ptx=cpp_outline.has_assembly(code),
                )

    def calls(self) -> Iterator[Fact]:
        authorship = self.authorship
        works: dict[tuple[Site, str], list[Work]] = {}
        for work in self.trace.works:
            if work.kind == "library":
                works.setdefault((work.at, work.target), []).append(work)
        contributing = set(authorship.library)
        # A vendor's routine comes first, as it is more likely the work itself than the torch calls around it.
        vendors = {(work.at, work.target) for work in contributing if work.libraries[0] != "torch"}
        for (at, target), times in sorted(self.trace.calls.items(), key=lambda item: item[0] not in vendors):
            if target.startswith("<"):
                continue
            done = works.get((at, target), [])
            live = [work for work in done if work in contributing]
            heavy = [work for work in live if authorship.is_heavy(work)]
            assists = any(map(authorship.assists, heavy))
            yield facts.Call(
                **self.place(at, target),
                target=target,
                reachable=True,
                phase=max((phase for phase, _ in times), key=_PHASES.index),
                guarded=all(any(guard.kind != "usual" for guard in guards) for _, guards in times),
                library=done[0].libraries[0] if done else None,
                libraries=done[0].libraries if done else (),
                operation=done[0].operation if done else "",
                contributes=bool(live),
                principal=bool(live) and operations.rank(live[0].operation) == authorship.heaviest,
                assists=assists,
                fallback=bool(heavy) and not assists,
                arguments=tuple(self.trace.arguments[at, target]) if (at, target) in self.trace.arguments else None,
            )
        yield from self._unreached_calls()

    def _unreached_calls(self) -> Iterator[Fact]:
        in_kernels = {call for key in self.interp.artifacts.kernels if isinstance(key, ir.Def) for call in key.calls}
        for path, tree in self.interp.modules.trees.items():
            scope = self.interp.modules.scopes[path]
            for call in tree.calls:
                if (
                    call not in self.trace.visited
                    and call not in in_kernels
                    and (target := resolve(scope, call.callee, False))
                ):
                    yield facts.Call(**self.place(call.at, target), target=target, reachable=self.unreached)

    def compiler_flags(self) -> Iterator[Fact]:
        flags = list(self.trace.flags)
        for (at, target), (value, _, _) in self.trace.assignments.items():
            if target in _FLAG_VARIABLES:
                flags += [(at, flag) for flag in flags_in(value)]
        return (facts.CompilerFlag(**self.place(at, flag), text=flag) for at, flag in flags)

    def imports(self) -> Iterator[Fact]:
        for tree in self.interp.modules.trees.values():
            for node in tree.imports:
                yield facts.Import(
                    **self.place(node.at, node.module),
                    module=node.module,
                    names=tuple(name for name, _ in node.names or ()),
                    reachable=node in self.trace.visited or self.unreached,
                )

    def assignments(self) -> Iterator[Fact]:
        for (at, target), (value, is_code, phase) in self.trace.assignments.items():
            changes = outside_names.assignment(target)
            yield facts.Assignment(
                **self.place(at, target),
                target=target,
                value=value,
                is_function=is_code,
                changes=changes,
                reachable=True,
                phase=phase,
            )

    def branches(self) -> Iterator[Fact]:
        idle = {kernel.name for kernel in self._own_kernels()} - {kernel.name for kernel in self.authorship.launches}
        skipped = [(at, block) for at, block in self.trace.skipped.values() if not at[0].startswith(PROBLEM)]
        for at, block in skipped[:_MOST_BRANCHES] if idle and not self.authorship.unsure else ():
            if skips := idle & self.interp.artifacts.reached(block):
                on_training = self.interp.training is True and bool(_MODE_DECIDES.search(self._line(at).split("#")[0]))
                place = self.place(at, "self.training" if on_training else "")
                yield facts.Branch(**place, skips=tuple(sorted(skips)), on_training=on_training)
        under: dict[Guard, set[str]] = {}
        for work in self.authorship.timed:
            for guard in work.guards:
                if guard.caller and work.kind != "move":
                    under.setdefault(guard, set()).add(work.target)
        chosen = {
            guard.place[0]: guard.caller.name
            for guard, targets in under.items()
            if guard.caller and guard.kind != "usual" and any(under.get(side) != targets for side in guard.sides)
        }
        for at, name in sorted(chosen.items()):
            yield facts.Branch(**self.place(at), chosen_by=name)
