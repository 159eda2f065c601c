"""Records each kernel launch and its origin without a profiler, and can replace own kernels with an empty one."""

from collections import Counter

from validator.evidence.run import OutOfBounds
from validator.run.messages import Author, Launches, Narrowing
from validator.run.worker.origins import Origins


class Watch:
    def __init__(self, origins: Origins, knock_out: bool) -> None:
        self.origins, self.knock_out = origins, knock_out
        self.authors: set[Author] = set()
        self.blind_spot = self.interpreter_failed = ""
        self.narrowing = Narrowing()
        """Only Triton's interpreter shows it here. On a GPU the prover reads the machine code."""
        self._counts: Counter[Author] = Counter()
        self._graphs = 0

    def begin(self, on: bool) -> None:
        """Starts recording a call. A watch that costs time may skip the call unless `on` is set."""
        self._counts.clear()
        self._graphs = 0

    def launches(self) -> Launches:
        return Launches(tuple(self._counts.items()), self._graphs)

    def out_of_bounds(self) -> tuple[OutOfBounds, ...]:
        """The accesses outside a tensor in this call, where the watch can see them."""
        return ()

    def close(self) -> None:
        """Stops watching, so that the profiler can start."""

    def is_foreign(self, name: str) -> bool:
        """Whether a kernel of this name cannot be one of the worker's own copies and comparisons."""
        return name in {author.name for author in self.authors if author.library != "torch"}

    def saw(self, author: Author) -> bool:
        """Counts a launch, and returns whether to knock it out."""
        self.authors.add(author)
        self._counts[author] += 1
        return self.knock_out and author.origin == "own"
