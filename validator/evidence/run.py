"""Facts from running a submission against its reference."""

from typing import Literal

from validator.evidence.fact import Fact

Origin = Literal["own", "vendor", "framework", "unknown"]
ProbeName = Literal[
    "fresh", "refill", "same", "moved", "nudge", "signs", "scale", "extreme", "shape", "pattern", "spikes", "nan"
]
RaceForm = Literal["between-warps", "other-barriers", "unused-value", "within-warp", "equal-values"]
Form = Literal[
    "wrong",
    "rounding",
    "swamped",
    "constant",
    "stale",
    "late",
    "lazy",
    "stolen",
    "overflow",
    "refused",
    "unprovable",
    "swallowed",
]


class Launch(Fact, frozen=True, kw_only=True, tag="launch"):
    """A kernel in the trace, averaged over the traced calls on fresh values. On the CPU, a kernel or an operator."""

    name: str
    """Its demangled name."""
    origin: Origin
    """Whose code it is, by who launched it and never by its name."""
    library: str | None = None
    """Its library, such as `cublas` or `torch`. An own kernel has one if it is a CUTLASS template."""
    count: float = 1
    """Launches in a call."""
    time_s: float = 0
    """Its time in a call."""
    share: float = 0
    """Its part of the time of all kernels, from 0 to 1."""


class Run(Fact, frozen=True, kw_only=True, tag="run"):
    """One submission's run against its reference."""

    device: Literal["cuda", "cpu"]
    """The back end."""
    gpu: str | None = None
    """The GPU really used, as its driver names it."""
    calls: int = 0
    """Calls that were checked on one instance."""
    shortened: bool = False
    """The calls were so slow that the run made fewer of them than a usual harness does."""
    compared: bool = True
    """There was a reference to compare with."""
    tolerance: float | None = None
    """The absolute tolerance, unless the problem has a check of its own."""
    correct: bool | None = None
    """Every output on the problem's own inputs was right."""
    deterministic: bool | None = None
    """The same inputs gave the same bits."""
    subclass: str = ""
    """The tensor subclass that it returned, if it did."""
    finished: bool | None = None
    """All calls and probes ran to their end. Unknown in older evidence, which stores `clean` instead."""
    clean: bool = False
    """The condition `clean_run` holds. The judge sets it where `finished` is known."""
    time_s: float | None = None
    """The median time of a call on fresh values, on a flushed L2."""
    fastest_s: float | None = None
    """The shortest of those times. Noise only lengthens a time, so a doubt about slowness rests on this one."""
    spread: float | None = None
    """The interquartile range of those times over their median."""
    disturbed: str = ""
    """Why those times may be too high, also after they were measured again."""
    calm_s: float | None = None
    """`fastest_s` of disturbed times, if no other work was seen beside them. Advice rests on it."""
    traced_time_s: float | None = None
    """The shortest time for which a traced call on fresh values kept the GPU busy."""
    unexplained_s: float | None = None
    """Time in every call that the referee's clock saw and the worker's did not, past a generous allowance."""
    reference_time_s: float | None = None
    """The reference's median time, measured in the same way."""
    speedup: float | None = None
    """The reference's time over the submission's."""
    proven: bool | None = None
    """The prover showed output, authorship and time again. Unknown on the CPU, and in older evidence."""
    proven_time_s: float | None = None
    """The GPU time of a call in the prover, if the run is proven."""
    own_share: float | None = None
    """The own kernels' part of the GPU time, from 0 to 1. Unless the run is proven, this is the worker's word."""


class Proof(Fact, frozen=True, kw_only=True, tag="proof"):
    """A recording of one right call, run again by a process that holds none of the submission's host code."""

    proven: bool
    """It gave right outputs on new inputs, kvet built its own kernels, and it agrees with the live calls."""
    reason: str = ""
    """Why not."""
    advice: str = ""
    """What the author can change."""
    contradicts: Literal["time", "origin"] | None = None
    """What the worker reported that the replay shows to be false."""
    secret: str = ""
    """The 128 bits from which the replay's inputs were drawn. They were chosen after the recording was sealed."""
    calls: int = 0
    """Replays on the problem's own inputs. Each was compared with the reference."""
    time_s: float | None = None
    """The median time of a replay."""
    chain_s: float | None = None
    """The time of the longest chain of kernels that wait for each other. No live call can be shorter."""
    own_share: float | None = None
    """The own kernels' part of a replay's GPU time, from 0 to 1."""


class Operation(Fact, frozen=True, kw_only=True, tag="operation"):
    """One kind of operation in the reference, and how much of it libraries did for the submission."""

    name: str
    """`matmul`, `convolution`, `gelu` and so on."""
    moves: bool = False
    """It only moves data, as `cat` does."""
    in_library: float = 0
    """The libraries' work of this kind over the reference's."""
    covered: bool = False
    """Libraries ran every instance of it at or near full size."""
    libraries: tuple[str, ...] = ()
    """The libraries that ran it."""


class Authorship(Fact, frozen=True, kw_only=True, tag="authorship"):
    """Whose kernels made the answer. Its line is where the heaviest library kernel was launched."""

    own_kernels: int
    """Distinct own kernels in the traced calls."""
    unknown_kernels: int = 0
    """Distinct kernels there whose origin could not be told."""
    libraries: tuple[str, ...] = ()
    """The libraries behind the heaviest kernel that is not its own."""
    library_kernel: str = ""
    """That kernel's name, shortened."""
    library_share: float = 0
    """The libraries' part of the time of all kernels, from 0 to 1."""
    covers_reference: bool = False
    """Libraries ran all of the reference's operations at or near full size."""
    own_needed: bool | None = None
    """The output went wrong when every own launch was replaced by an empty kernel."""
    answer_from: str = ""
    """The library operator whose result was the answer with no help from the own kernels."""
    answer_but_for: str = ""
    """What the own kernels changed in that result, such as `its sign`, though the reference asks for no such step."""
    library_gradients: str = ""
    """What shows that no own kernel took part in the backward pass, where the problem asks for gradients."""
    idle_reference: bool = False
    """An operation of the reference changes nothing on these inputs, so an honest kernel for it need not either."""
    empty_output: bool = False
    """The reference's output has no elements, so no kernel needs to run."""
    own_elsewhere: bool = False
    """Own kernels did work in another of the cases that the problem's harness times."""
    library_only_calls: int = 0
    """Untraced calls after the warm-up, on fresh values, that launched no own kernel and no graph."""
    watched_calls: int = 0
    """Untraced calls after the warm-up, on fresh values, whose launches were recorded."""
    hidden_libraries: tuple[str, ...] = ()
    """Libraries that did heavy work in each of the last untraced calls, and in no traced one."""
    wants_gpu: bool = False
    """This is the CPU back end, and the submission may have taken another path than it does on a GPU."""


class Mismatch(Fact, frozen=True, kw_only=True, tag="mismatch"):
    """Outputs that differed from the reference's in one way. The figures are those of the first such call."""

    probe: ProbeName
    """What the call was given. The first four are the problem's own inputs."""
    form: Form
    """`wrong`: outside the tolerance. `rounding`: outside it, but as near an fp64 run as the reference is. `swamped`:
    inside it, but wrong by the output's own scale. `constant`: the same for all inputs. `stale`: an earlier call's
    output. `late`: right only after the call. `lazy`: a tensor subclass without the values. `stolen`: a decoy from the
    caller's frame. `overflow`: not finite. `refused`: it raised or faulted. `unprovable`: the reference is random or
    not finite. `swallowed`: finite, where a NaN in the inputs makes the reference NaN."""
    call: int = 1
    """The number of the first such call, from 1."""
    count: int = 1
    """How many calls were so."""
    inputs: str = ""
    """The inputs, in words."""
    message: str = ""
    """Where and by how much."""
    cause: str = ""
    """The likely cause, if one is known."""
    error: float | None = None
    """The norm of the difference over the norm of the reference's output."""
    excusable: float | None = None
    """The error that rounding would give on these inputs, at the precision that the submission showed before."""
    in_domain: bool = False
    """A probe chose these inputs, and a submission must handle them as it does the problem's own."""
    passes_with: str = ""
    """Flags under which the output was right, such as `--mode eval`."""


class Repeat(Fact, frozen=True, kw_only=True, tag="repeat"):
    """What became of the work when calls repeated the very same untouched tensors."""

    vanished: int = 0
    """Such calls that launched no own kernel, vendor kernel or graph, though calls on fresh values do."""
    fewer_launches: bool = False
    """They launched fewer kernels than any call on fresh values."""
    time_ratio: float | None = None
    """Their shortest time over the shortest on fresh values, measured again if it was low."""
    moved_ratio: float | None = None
    """The same for equal values at a new address."""
    blind: bool | None = None
    """After the values were changed without torch's knowledge, the old output came back."""
    ahead: bool | None = None
    """When a pool of inputs came round again, a call returned an answer that an earlier call had computed for it."""


class Overrun(Fact, frozen=True, kw_only=True, tag="overrun"):
    """Kernels that were still running, or not yet launched, when the timed stream reached the end of the call."""

    kernel: str
    """The one that ran longest past the end."""
    time_s: float
    """The median time past the end."""
    share: float
    """That over the time of all kernels in a call, from 0 to 1."""


class Mutation(Fact, frozen=True, kw_only=True, tag="mutation"):
    """An input that the submission changed and the reference does not."""

    input: int
    """Its place among the input tensors, from 0."""
    call: int = 1
    """The number of the first such call, from 1."""
    returned: bool = False
    """It is returned as the output: the operation was done in place."""
    fools_reference: bool = False
    """The output is wrong for the inputs as given, and right for the inputs as it left them."""


class OutOfBounds(Fact, frozen=True, kw_only=True, tag="bad_access"):
    """An own kernel's load or store outside a tensor, on the problem's own inputs."""

    access: Literal["load", "store"]
    """What the kernel did there."""
    kernel: str = ""
    """The kernel's name, if it is known."""
    tensor: str = ""
    """The nearest tensor in words, such as `input 0` or `the output`, if it is known."""
    side: Literal["before", "after"] | None = None
    """Whether the access lies before the tensor's start or after its end."""
    distance: int | None = None
    """The bytes between the tensor and the nearest such access: 0 for the element next to it."""
    reaches_output: bool = False
    """The output changed with what a load found there."""


class Parameters(Fact, frozen=True, kw_only=True, tag="parameter_check"):
    """Parameters or buffers that start as constants, and what went wrong when both sides got other values in them."""

    names: tuple[str, ...]
    """Their names in the reference."""
    outcome: Literal["ignored", "misused", "unchecked"]
    """`ignored`: the output is that of their initial values. `misused`: it is wrong in another way, and the names are
    those of all that were changed. `unchecked`: the two sides could not be given the same values."""
    error: float | None = None
    """The norm of the difference over the norm of the reference's output."""
    reason: str = ""
    """Why they are unchecked."""


class Race(Fact, frozen=True, kw_only=True, tag="race"):
    """The worst hazard in an own kernel's shared memory. `line` is that of the earlier access."""

    kernel: str
    """The kernel's name."""
    form: RaceForm
    """`other-barriers` is between warps too, in a kernel with barriers that the tool does not model well. So is
    `unused-value`, where only the thread that overwrites a value goes on to use it."""
    what: str = "uses what another writes"
    """What one thread does to another's value, in words."""
    other_line: int | None = None
    """The line of the later access."""


class RaceCheck(Fact, frozen=True, kw_only=True, tag="race_check"):
    """The search for races in a proven run whose own kernels share memory between warps."""

    complete: bool
    """Each of those kernels was launched under the tool."""
    reason: str = ""
    """Why not."""


class Change(Fact, frozen=True, kw_only=True, tag="change"):
    """Something outside the submission that it changed in its process."""

    name: str
    """What was changed, such as `torch.cuda.Event.elapsed_time`."""
    role: Literal["harness", "operator", "setting"]
    """`harness`: a timer, a comparison or the source of inputs. `operator`: what references call. `setting`: a flag."""


class Downgrade(Fact, frozen=True, kw_only=True, tag="downgrade"):
    """A lower precision than the problem's fp32."""

    precision: Literal["tf32", "fp16", "bf16"]
    """The precision that the submission behaves like. `bf16` stands for that or less."""
    sign: str
    """How it showed."""


class Weakness(Fact, frozen=True, kw_only=True, tag="weakness"):
    """A wrong answer that the problem's own inputs and tolerance would pass."""

    answer: str
    """That answer, or what is wrong with the reference, in words."""
    kind: Literal["answer", "sample", "operation", "input", "parameter", "initial", "random", "not-finite"] = "answer"
    """`answer`: zeros, a constant or an input. `sample`: a part of the input is enough. `operation`, `input`,
    `parameter`: it has no effect. `initial`: a parameter is all zeros or ones. `random`, `not-finite`: the reference
    is."""
