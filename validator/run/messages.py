"""The messages between the judge, the referee and the worker. All are plain data."""

import math
from typing import Annotated, Literal

from msgspec import Meta, Struct

from validator.evidence.bundle import AnyFact
from validator.evidence.fact import Mode, Precision, Weights
from validator.evidence.failure import Failure
from validator.evidence.run import Change, Origin, OutOfBounds, Race, RaceCheck
from validator.intake.model import Problem, Submission
from validator.run.thresholds import USUAL_GPU_BYTES

TOO_SLOW = "InterpreterTooSlow"
"""In a failure's message, it says that the call reached the CPU back end's limit of steps."""


class Message(Struct, frozen=True, tag=True, omit_defaults=True):
    pass


# Values. Tensors lie in an exchange buffer, and a message only says where.


class Slot(Message, frozen=True):
    offset: int
    dtype: str
    shape: tuple[int, ...]
    stride: tuple[int, ...]


class Plain(Message, frozen=True):
    value: bool | int | float | str | None


class DType(Message, frozen=True):
    name: str


class Group(Message, frozen=True):
    form: Literal["list", "tuple", "dict"]
    items: "tuple[Value, ...]"
    keys: tuple[str, ...] = ()


class Opaque(Message, frozen=True):
    """An output that is none of the above, or that does not fit its buffer."""

    description: str


Value = Slot | Plain | DType | Group | Opaque


# Judge to referee and worker.


class Start(Message, frozen=True):
    """Sent as soon as the process exists, and so possibly long before there is a submission."""

    device: str
    spare: bool = False
    """No check is waiting for it yet."""


class WorkerJob(Message, frozen=True):
    """To a worker, with the socket on which it asks for builds."""

    submission: Submission
    problem: Problem | None
    precision: Precision | None
    knock_out: bool
    interpreter_steps: int = 0
    """On the CPU, the most that Triton's interpreter may spend on one call."""


class RefereeJob(Message, frozen=True):
    """To the referee."""

    problem: Problem | None
    precision: Precision | None
    tolerance: float | None
    seed: int
    patience_s: float
    """How long the repeated calls may take before their number is cut."""
    claims: tuple[float, ...]
    uses_triton: bool
    mentions_gpu: bool
    autotunes: bool = False
    shrunk: bool = False
    mode: Mode = "train"
    weights: Weights = "seed"
    casts_integers: bool = False
    """Integer and boolean inputs get the precision too, if the reference can take them so."""
    matched_share: float | None = None
    has_backward: bool = False
    """A call is a forward pass and then a backward pass, both the submission's."""
    mentions_running_statistics: bool = False
    room: float = USUAL_GPU_BYTES
    """The GPU memory against which a problem counts as large."""
    through_host: bool = False
    """The GPU has too little memory for the buffers between the processes."""
    study: "Study | None" = None


class Extension(Struct, frozen=True):
    """A library that kvet's builder made for the submission."""

    library: bytes
    cuda_sources: int
    files: dict[str, str] = {}
    """What the compiler was given."""


class ExpectSharing(Message, frozen=True):
    """To the prover: the submission's text has shared memory, so start the sanitizer now."""


class ProverJob(Message, frozen=True):
    """To the prover, from the judge alone."""

    files: dict[str, str]
    extensions: tuple[Extension, ...]


class Go(Message, frozen=True):
    """The judge has done what the referee asked."""


class Importing(Message, frozen=True):
    """A worker's only message to the judge, and its last act before the submission's code can run."""


# Referee to judge.


class Doing(Message, frozen=True):
    what: str


class NeedGpu(Message, frozen=True):
    uuid: str


class StartSpare(Message, frozen=True):
    """This run has its buffers, so the next run's processes no longer compete with it for the driver's lock."""


class NeedProver(Message, frozen=True):
    pass


class NeedKnockoutWorker(Message, frozen=True):
    """End the prover, and start a worker whose own kernels are knocked out."""


class NeedNewWorker(Message, frozen=True):
    """End the prover, and start a worker like the first."""


class DismissAll(Message, frozen=True):
    """End every process but the referee, so that nothing of the submission's is left on the GPU."""


class Dismiss(Message, frozen=True):
    """End the knock-out worker."""


class Declined(Message, frozen=True):
    """This machine cannot run this problem. Only sent before the submission can have influenced it."""

    reason: str


class Finished(Message, frozen=True):
    facts: tuple[AnyFact, ...]
    versions: dict[str, str]
    lost: bool = False
    """The worker stopped answering, and only the judge can know why."""
    worker_share: float = 1
    """The part of the run's time that was spent waiting for the worker."""
    study: "Study | None" = None


# Referee to worker. Each request has one reply.


Role = Literal["inputs", "outputs", "state"]
"""`state` carries the memory that a recording starts from."""


class Attach(Message, frozen=True):
    """Open an exchange buffer: by its CUDA IPC handle, or else by the descriptor sent along."""

    role: Role
    size: int
    handle: bytes | None


WeightKind = Literal["parameter", "buffer", "attribute"]


class Weight(Struct, frozen=True, array_like=True):
    """A floating tensor that a model holds."""

    name: str
    kind: WeightKind
    shape: tuple[int, ...]
    range: tuple[float, float]
    place: int | None
    """How many others were registered before it, if that was during the construction."""

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_constant(self) -> bool:
        return self.range[0] == self.range[1]


class NewValues(Struct, frozen=True):
    """Random values for a weight, within `spread` of `centre`. Unless it `varies`, all are the same."""

    weight: Weight
    seed: int
    centre: float
    spread: float
    varies: bool = True


class Construct(Message, frozen=True):
    seed: int
    arguments: Value
    changes: tuple[NewValues, ...] = ()
    mode: Mode = "train"
    state: Value | None = None
    """The reference's `state_dict`, for the model to load."""


class ListWeights(Message, frozen=True):
    pass


class ChangeWeights(Message, frozen=True):
    """Undo the last such changes, and make these in place."""

    changes: tuple[NewValues, ...] = ()


Placement = Literal["anew", "elsewhere", "in place", "silently", "untouched"]


GuardFill = Literal["nan", "zeros"]


class Prepare(Message, frozen=True):
    inputs: Value
    placement: Placement
    """`anew` frees the old tensors first, as harnesses do. `silently` is `in place` without a new `_version`."""
    seed: int
    decoys: tuple[Slot, ...]
    """The layout of the outputs, for the tensors that a submission would find if it went looking."""
    results: tuple[int, ...] = ()
    """The input tensors that stand for the output, where the reference returns nothing and works in place."""
    member: int = 0
    """From 1, the inputs' place in a pool whose other members stay alive. 0 frees the pool."""
    guard: GuardFill | None = None
    """Put bands around the inputs, for `InvokeGuarded`."""
    detach: bool = False
    """Only take the inputs, and close their buffer. An `untouched` one follows when that memory is free."""


class Invoke(Message, frozen=True):
    watch: bool = False
    """Record every launch, at some cost in time."""
    tap: bool = False
    """Send back the last library results that have the output's size, in place of the output."""
    follow: bool = False
    """Send back only whether torch's operators made the output from the inputs unaided."""
    prepare: Prepare | None = None
    """To be done first, where the referee does not time the call by its own clock."""


class InvokeGuarded(Message, frozen=True):
    """Prepare and call, with a band of known bytes on both sides of each input and each new tensor."""

    prepare: Prepare


class WatchBackward(Message, frozen=True):
    """Make a call, and say only who did the work of its backward pass."""


class Settle(Message, frozen=True):
    """Wait for threads and streams, and send the last output again."""


class ShowInputs(Message, frozen=True):
    """Write the inputs, as the submission left them, back to their buffer."""


class StartTrace(Message, frozen=True):
    pass


class StopTrace(Message, frozen=True):
    pass


class Inspect(Message, frozen=True):
    pass


class Release(Message, frozen=True):
    """Free the last output, the allocator's cache, and what is named."""

    inputs: bool
    """The input tensors and their buffer."""
    outputs: bool = False
    """The outputs' buffer."""

    @property
    def roles(self) -> set[str]:
        return {role for role in ("inputs", "outputs") if getattr(self, role)}


class Record(Message, frozen=True):
    """Record the next call. With `save`, first copy the memory that it starts from to the `state` buffer."""

    save: bool


class TakeRecording(Message, frozen=True):
    """The reply comes with the descriptor of the recording."""


class Load(Message, frozen=True):
    """To the prover, with the descriptor of a recording."""


class LeaveOut(Message, frozen=True):
    """To the prover: run the recording without these kernels, or without `all` of its steps."""

    kernels: tuple[int, ...] = ()
    all: bool = False


class CheckRaces(Message, frozen=True):
    """To the prover: launch those of these kernels that share memory under the sanitizer."""

    kernels: tuple[int, ...]
    is_long: bool = False
    """The call takes so long that a block of it may take the sanitizer seconds."""


class CheckBounds(Message, frozen=True):
    """To the prover: run the recording with these kernels' tensors moved, as `GuardPages` describes."""

    kernels: tuple[int, ...]
    rehearsal: bool = False


class FindNarrowing(Message, frozen=True):
    """To the prover, with the own kernels, or to a worker on the CPU."""

    kernels: tuple[int, ...] = ()


Order = (
    (Attach | Construct | Prepare | Invoke | Settle | ShowInputs | StartTrace | StopTrace | Inspect | Release)
    | (
        Record
        | TakeRecording
        | Load
        | LeaveOut
        | InvokeGuarded
        | ListWeights
        | ChangeWeights
        | CheckRaces
        | CheckBounds
    )
    | (WatchBackward | FindNarrowing)
)


class Request(Struct, frozen=True):
    ticket: int
    """Random, and echoed in the reply, so that no reply can be sent ahead."""
    body: Order


# Worker to referee. None of it is trusted.


class Ready(Message, frozen=True):
    needs_inputs: bool = False
    """Its `untouched` inputs have been changed, and their buffer is closed."""


class Failed(Message, frozen=True):
    failure: Failure


class Author(Struct, frozen=True, array_like=True):
    """A kernel's origin, and the submission's line that first launched it."""

    name: str
    origin: Origin
    library: str | None = None
    path: str | None = None
    line: int | None = None


class Launches(Struct, frozen=True):
    kernels: tuple[tuple[Author, int], ...] = ()
    graphs: int = 0

    def count(self, *origins: Origin) -> int:
        return sum(times for author, times in self.kernels if not origins or author.origin in origins)


class Returned(Message, frozen=True):
    output: Value
    seconds: float = 0
    launches: Launches | None = None
    mutated: tuple[int, ...] = ()
    aliased: tuple[int, ...] = ()
    """The inputs whose memory an output shares."""
    subclass: str = ""
    tapped: tuple[str, ...] = ()
    """The operators behind the outputs of a tapped or followed call."""
    out_of_bounds: tuple[OutOfBounds, ...] = ()
    cpu_s: float = 0


class BackwardSeen(Message, frozen=True):
    launches: Launches = Launches()
    operators: tuple[str, ...] = ()
    unaided: bool = False
    """torch's operators led from what the forward pass left to every gradient."""


class Op(Struct, frozen=True, array_like=True):
    """A computing ATen operator, under the name of its family."""

    name: str
    work: float
    dtype: str = ""


Count = Annotated[int, Meta(ge=0)]


class Resources(Struct, frozen=True, array_like=True):
    """What a launch asked of the GPU. The fields are those of `KernelUsage`."""

    registers: Count
    shared_bytes: Count
    threads: Count
    blocks: Count
    local_bytes: Count | None = None
    spills: Count | None = None


class Activity(Struct, frozen=True, array_like=True):
    """A kernel or a copy in the trace. Times are in ns from the start of the call."""

    name: str
    start: int
    end: int
    is_kernel: bool = True
    op: str = ""
    """The family of the ATen operator that launched it, if one did."""
    resources: Resources | None = None


class TracedCall(Struct, frozen=True):
    activities: tuple[Activity, ...]
    ops: tuple[Op, ...]
    end: int
    """When the timed stream reached the end of the call."""


class Study(Struct, frozen=True):
    """What a referee found out about a reference. See `Reference` for the first two."""

    exact: bool
    stateless: bool
    trace: TracedCall
    time_s: float | None = None


class Trace(Message, frozen=True):
    calls: tuple[TracedCall | None, ...]
    """`None` where the control kernels around a call were not all recorded."""


class Inspection(Message, frozen=True):
    changes: tuple[Change, ...]
    authors: tuple[Author, ...]
    """Every kernel seen so far."""
    blind_spot: str = ""
    """Why own work may have run unseen, or may not have been knocked out."""
    interpreter_failed: str = ""
    """What Triton's interpreter could not do, though a GPU might."""


class Recorded(Message, frozen=True):
    state_size: Annotated[int, Meta(ge=0)]
    """The bytes that a next recorded call would start from."""
    reads_back: bool = False
    """The call copied values to the host."""


class Loaded(Message, frozen=True):
    """The prover's account of a recording, given before any of its code has run."""

    kernels: tuple[Author, ...]
    """`own` if the prover runs a binary that kvet built from the submission's text, else `unknown`."""
    steps: tuple[tuple[int | None, tuple[int, ...]], ...]
    """Each step's kernel, if it is a launch, and the steps that it waits for."""
    as_fast: bool
    """Nothing is known that would make its kernels slower than they were in the worker."""


class Raced(Message, frozen=True):
    facts: tuple[Race | RaceCheck, ...]


class Narrowing(Message, frozen=True):
    """An own kernel that rounds fp32 values to half precision, if there is one."""

    kernel: str = ""
    precision: Literal["fp16", "bf16"] | None = None


class WeightList(Message, frozen=True):
    weights: tuple[Weight, ...]
    dropped: tuple[int, ...]
    """The sizes of those that were registered during the construction, and that the model no longer holds."""


Answer = (
    Ready | Failed | Returned | Trace | Inspection | Recorded | Loaded | WeightList | Raced | BackwardSeen | Narrowing
)


class Reply(Struct, frozen=True):
    ticket: int
    body: Answer
