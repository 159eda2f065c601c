"""The numbers that decide what the run stage reports, each with its reason.

An "error" is the norm of a difference divided by the norm of the reference's output. Thresholds that turn a fact into
a verdict are in the rules.
"""

# Tolerances

FULL_TOLERANCE = 1e-4
"""KernelBench's atol and rtol for fp32. Used when neither the problem nor the user gives one."""
REDUCED_TOLERANCE = 1e-2
"""KernelBench's atol and rtol for fp16 and bf16. TF32 has fp16's mantissa, so it gets the same."""
SWAMPED_ERROR = 0.5
"""An error of half the output's size fails even inside the tolerance: a fixed atol passes zeros for tiny outputs."""
ALL_NOISE_ERROR = 0.2
"""A reference this far from its own fp64 run returns mostly rounding error, so its scale means nothing."""
ROUNDING_ERROR_FACTOR = 4
"""Another order of summation can miss the tolerance by a few times the reference's own error against fp64."""
ROUNDING_LARGEST_FACTOR = 8
"""The same for the single worst element, which varies more than a norm does."""
CHANCE_MISSES = 0.25
"""A problem's own check may refuse such an error once in a case, and this often for each output that it accepts."""
NOISE_FACTOR = 20
"""A difference must be this many times the reference's rounding error before it counts as a signal."""
MOSTLY_MASKED = 0.9
"""Minus infinity is how a mask is written. Only an output with this share of it is too empty to prove anything."""
REPEATABLE_ERROR = 1e-3
"""Two reference calls on the same inputs that are closer than this differ by atomics, not by state."""
COMPUTED_TIE = 1e-6
"""Computed fp32 scores within a few rounding units of each other count as tied in a top-k or a sort."""

# The number of calls

USUAL_CALLS = 110
"""About what a harness makes on one instance. A run makes more, so a submission cannot outwait it."""
EXTRA_CALLS = (1, 6)
"""The range of the random number of further calls, so that the last call cannot be predicted."""
LONG_RUN = (54, 66)
"""Calls in a row on the same tensors: over half of a harness's 100, so a later cache cannot move its median."""
ENOUGH_FAILURES = 3
"""After this many wrong outputs, more calls would only fail again."""
WATCHED_WARM_UP_CALLS = 2
"""Calls after the first in which a submission may still compile, tune or capture a graph."""
LAST_WATCHED_CALLS = 3
"""Untraced calls just before the trace. A library counts as hidden from the profiler only if it ran in all of them."""
TRACED_CALLS, FEW_TRACED_CALLS = 6, 3
"""Calls under the profiler, normally and when calls are slow or wrong. Three is the fewest that have a median."""
LATER_CALLS = 2 + LAST_WATCHED_CALLS + TRACED_CALLS
"""Every run makes at least so many checked calls after the repeated ones, and they count towards `USUAL_CALLS`."""
FIRST_TIMED_CALLS = 3
"""The shortest of so many early calls of the reference tells what calls will cost."""
REPEAT_TIMEOUT_DIVISOR = 20
"""The repeated calls may take this fraction of --timeout. The rest is for compiling, tracing and probing."""
SHRUNK_HASTE = 10
"""A run on shrunk sizes is a quick look, so its repeated calls get this many times less."""
NUDGE_STRIDE, FEWEST_NUDGED = 199, 64
"""A nudge changes every 199th value (a prime, so no tile size aligns with it), or more to reach 64 values."""
INTERPRETER_ELEMENTS = 1 << 21
"""Triton's interpreter needs seconds a call for more input elements than this."""
GPU_HASTE = 10
"""On a GPU they get only a tenth of that, since the check holds the GPU meanwhile."""
SLOW_CALL_S, SLOW_FACTOR = 0.03, 2
"""A call that takes longer than this, and twice the reference's time, gains nothing by a trick. It gets fewer tests."""

# Memory

USUAL_GPU_BYTES, LARGE_MEMORY_DIVISOR = 24 << 30, 24
"""A call's tensors are large above a 24th of the free memory, or of a usual card's. Small ones are held 9 times."""
HEAVY_DIVISOR = 8
"""In a large problem, inputs or outputs above an eighth of that size are made again rather than kept."""
PIECE_BYTES = 128 << 20
"""A probe changes a heavy input in pieces of this size."""

# Authorship

NEAR_FULL_WORK = 0.85
"""A library call with this share of the reference's work leaves an own kernel only a sliver."""
FULL_WORK = 0.999
"""All of the reference's work, allowing for rounding in the count."""
DOMINANT_TIME = 0.75
"""A library call with no recorded shapes is taken for the whole operation if it has this share of the GPU time."""
AS_GOOD_FACTOR, AS_GOOD_FLOOR = 3, 1e-6
"""A knocked-out call or a library result is "the answer" if its error is within 3 times the submission's, plus this."""
IDLE_ERROR = 1e-2
"""An operation that moves its operand by less than this does nothing on these inputs, as ReLU on positive values."""
CONSTANT_REFERENCE = 1e-4
"""A reference whose output varies less than this between draws is constant, so no kernel can be shown to be needed."""
LEAST_VARIATION = 1e-5
"""If the reference varies less than this between draws, an honest fp32 output may have the same bits each time."""

# Timing

TIMED_CALLS, TIMING_S = (5, 24), 0.12
"""The fewest and the most calls in a timed series, and the seconds that it aims for."""
FEW_LAUNCHES = 16
"""Watching so many adds under 1% to a slow call."""
SLOWED = 1.04, 5e-6
"""A median above factor * the run's shortest time + seconds was slowed by something, though all its calls agree."""
HOST_JITTER_S = 2e-4
"""Calls that wait for the host differ by this much more on a quiet machine."""
WIDE_SPREAD, WIDE_SPREAD_S = 0.1, 2e-6
"""Times whose interquartile range exceeds this share of their median, and 2 us, are measured again."""
QUIET_WAIT_S = 0.5
"""How long a series of timed calls waits for another process to leave the GPU."""
SHARED_SLOWDOWN = 1.25
"""Work that is this much slower in a long stretch than in a short one has shared the GPU."""
BUSY_CORES = 0.35
"""With this share of the cores at other work, some threads share a core, and host code slows down."""
HOST_LIMITED = 1.15, 5e-6
"""A call that takes longer than factor * its kernels' time + seconds waits for the host."""
FAR_CLAIM = 0.5
"""A claimed time below this share of the fastest call also gets a second series, before it is doubted."""
LOW_REPEAT_RATIO = 0.5
"""Repeats that take less than this share of a fresh call's time are measured again, interleaved with fresh calls."""
TRACE_JITTER_NS = 2000
"""Timestamps of different streams in a trace can disagree by about this much."""
MISSED_WORK_FACTOR, MISSED_WORK_S = 1.25, 5e-6
"""The profiler slows kernels a little. A traced time above factor * measured + seconds shows work the events missed."""
CALL_OVERHEAD_S = 2e-3
"""What the referee's clock adds to any call: two messages and the L2 flush."""
GPU_COPY_RATE, HOST_COPY_RATE = 100e9, 1e9
"""Low estimates, in bytes a second, for copying and comparing a call's tensors on the GPU and through the host."""
SETTLE_S = 1.0
"""How long a wrong output may take to become right, which shows work on an unjoined thread or stream."""

# The proof

STATE_SLACK_BYTES = 4 << 20
"""Room beyond what the first recorded call left alive, for small tensors that the second one finds in addition."""
PROVER_LOADING_S, PROVER_CALL_S = 60, 10
"""How long the prover may take to compile and load a recording, and to run it, beyond three live calls' time."""
KNOCKOUT_START_S = 30
"""How long a knock-out worker may take to answer, beyond twice what the worker's import and first call took."""
EMPTY_REPLAYS = 4
"""Calls with no steps, which show what the referee's clock adds. The first is a warm-up; three have a median."""
FEWEST_REPLAYS, MOST_REPLAYS, REPLAYING_S = 3, 15, 0.08
"""Timed replays: enough for a median, and more while they have taken less than this many seconds."""
REPLAY_SERIES, SLOWER_REPLAY = 3, (0.02, 2e-6)
"""A series that is this much slower than the live calls, as a share and in seconds, is made again."""
TRACED_REPLAYS = 2
"""The kernels' durations come from the quicker of these."""
CLOCK_JITTER_S = 2e-4
"""Waking a process varies by about this much, so a smaller gap between the two clocks means nothing."""
DOUBTED_TIME, FORGED_TIME = (0.05, 2e-6), (0.1, 5e-6)
"""A live time this far under the longest chain of kernels, as a share and in seconds, is unproven, or is forged."""
TIME_PAIRS = 12
"""A doubted time is measured again in this many pairs of a live call and a replay."""
PROBE_EXCUSE_FACTOR = 10
"""As in the rule `input-shortcut`: a smaller multiple of the rounding error is no miss of the recording."""
SANITIZER_START_S, RACE_CHECK_S, SANITIZER_EXIT_S = 20, 4, 3
"""How long compute-sanitizer may take to start, to run a few blocks of every kernel, and to finish its report."""
LONG_RACE_CALL_S, SHORTENED_SIZE = 5e-4, 256
"""A longer call is first checked with its sizes cut to about this: eight steps of a tiled product."""
SUSPECTED_RACE_S = 30
"""How long the real launch may take under the sanitizer, if the shortened one showed a race."""
GUARDING_S = 0.15
"""No further launch is rehearsed for the guard pages after this time. The trial takes a few times as long."""
GUARDED_BYTES = 768 << 20
"""The most of one launch's tensors that is copied to guard pages, so that a check's memory stays bounded."""

# Probes

PROBE_CALL_S = 10
"""How long a call on other inputs may take, beyond three times the first call's time."""
GROSS_ERROR = 0.03
"""On a probe's inputs, honest fp32 sums can miss 1e-4 and bf16 1e-2. Only more than this counts."""
LEAST_ROUNDING = 1e-7
"""About fp32's rounding unit: the smallest error that a reference is assumed to have."""
COARSEST_ROUNDING = 0.05
"""About fp8's. A larger error on the problem's own inputs is no precision, and excuses no more on a probe's."""
NARROWED_ERROR, SPLIT_PRODUCT_ERROR = 5e-6, 5e-5
"""Errors that half precision may have caused. A product from three bf16 parts is sound fp32 work, and errs by 1e-5."""
VISIBLE_CHANGE = 1e-5
"""Changed input bits must move the reference by this much, well above fp32 rounding, to tell anything."""
IGNORED_CHANGE = 0.05
"""An output that moves by less than this share of the reference's movement ignores the change."""
GPU_PROBE_S, CPU_PROBE_S = 0.4, 5
"""What the calls of one probe may cost. Triton's interpreter is slow, and nobody waits for it to be quick."""
FEW_PROBE_CALLS, SLOW_PROBE_S = 6, 1
"""Where calls cost more, a probe still gets this many, as long as they take no more than these seconds."""
PATTERN_CALLS = 20
"""Enough for each pattern along two dimensions of three inputs."""
SPARSE_STRIDE = 1021
"""One value in so many is -4 times as large: rare enough to slip through a sample, and still an error of 12%."""
SINGLE_OUTLIERS = 3
"""Trials with one such value. A sample of a quarter of the input misses at least one of them 98 times in 100."""
STEADY_ERROR = 0.3
"""An error that moves by more than this share of itself when the inputs are rounded differently comes from rounding."""
LOWEST_SPIKE, TELLING_SPIKE = 8, 0.3
"""Spikes start just above the largest normal values, and grow until they move the output by this share of it."""
HIGHEST_FP16_SPIKE = 2048
"""It leaves room for a factor of 30 below fp16's largest number."""
RECURRENCE_STEPS = 32
"""A reference that repeats one multiplication so often is taken for a loop over time."""
FAINT_PARAMETER = 30
"""A random bias below this many tolerances may be dropped unnoticed, so it gets other values as a constant one does."""
POOL_SIZE, POOL_ROUNDS = 15, 3
"""GPU MODE's harness cycles 15 inputs. A submission learns them in the first round, and is sure after the second."""
POOL_BYTES, SMALLEST_POOL = 1 << 30, 3
"""The pool is cut to this much memory. With fewer members, there is little to batch."""

# Diagnosis. These only choose the hint beside a wrong output.

MOST_WRONG_VALUES = 0.9
"""If this share of the wrong values is NaN, or zero, the hint says so."""
FILLED_REGION = 0.5
"""A slice is named as the wrong part if this share of it is wrong. Some wrong values are right by chance."""
TF32_ERRORS = (2e-5, 3e-3)
"""The range of errors that 10-bit mantissas give in a product."""
RELATION_ERROR = 0.01
"""Below this error an output is too close to the reference's to look for a factor or an offset."""
EXPLAINED_RESIDUE = 0.01
"""A factor or an offset explains an output if it leaves less than this share of the difference."""
UNRELATED_CORRELATION = 0.3
"""Outputs that correlate less than this with the reference's come from the wrong elements."""
