"""The data-flow graph. It ignores order, so it may hold too many dependencies, but never too few."""

from collections.abc import Callable, Iterable
from operator import attrgetter

from validator.source.syntax.text import Site


class Cell:
    """A buffer, or a step of work. Views of a tensor share its cell."""

    __slots__ = ("at", "kind", "name", "needs", "round")

    def __init__(
        self, kind: str, needs: Iterable["Cell"] = (), round: int = 0, name: str = "", at: Site | None = None
    ) -> None:
        self.kind = kind
        """`input`, `weight`, `buffer`, `link` or `work`. Or what a look at the stack gives: `caller` (tells who calls),
        `frame` (one of the submission's own), `frames` (the harness's), or `found` in those. Or a mark on a value:
        `descriptor` (the harness's), `address` (from `id`), `memory` (a pointer made of one), `code` (a pointer to
        a library's function), a side `stream`, or a CUDA `graph`."""
        self.needs = set(needs)
        self.round = round
        """The call of the entry point that made it, or 0."""
        self.name, self.at = name, at


MAY_BE_OUTPUT = "argument"
"""The name of an input of which nothing is known, so that it may hold the output's buffer."""
UNINITIALISED = "empty"
"""The name of a buffer that was allocated without values."""
Cells = frozenset[Cell]
NO_CELLS: Cells = frozenset()


def link(cells: Cells, others: Cells) -> None:
    """A write through either may show in the other, as when a struct holds a pointer."""
    if cells and others:
        between = Cell("link", cells | others)
        for cell in cells | others:
            cell.needs.add(between)


def reached(cells: Iterable[Cell], step: Callable[[Cell], Iterable[Cell]]) -> set[Cell]:
    """These cells, and all that any number of steps lead to."""
    found = set(cells)
    pending = list(found)
    while pending:
        for cell in step(pending.pop()):
            if cell not in found:
                found.add(cell)
                pending.append(cell)
    return found


def ancestors(cells: Iterable[Cell]) -> set[Cell]:
    return reached(cells, attrgetter("needs"))


def descendants(cells: Iterable[Cell], among: set[Cell], since: int = 0) -> set[Cell]:
    """Work of a round before `since` is over, so what it read can no longer change its result."""
    users: dict[Cell, list[Cell]] = {}
    for cell in among:
        for needed in cell.needs:
            if cell.kind != "work" or cell.round >= since or needed.round >= since or needed.kind == "link":
                users.setdefault(needed, []).append(cell)
    return reached(cells, lambda cell: users.get(cell, ()))
