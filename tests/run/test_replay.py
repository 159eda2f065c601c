"""What the referee concludes from the prover's measurements, whatever the worker claimed."""

import pytest

from validator.evidence.run import Downgrade, Mismatch
from validator.run import messages as m
from validator.run import thresholds
from validator.run.prover.assembly import few_blocks
from validator.run.prover.hazards import worst_hazard
from validator.run.referee import replay
from validator.run.referee.authorship import Attribution

US = 1000


def call(*kernels):
    return m.TracedCall(tuple(m.Activity(name, start * US, end * US, op=op) for name, start, end, op in kernels), (), 0)


def loaded(*waits):
    kernels = tuple(m.Author(name, "own") for name in "abc")
    return m.Loaded(kernels, tuple(enumerate(waits)), as_fast=True)


IN_A_ROW = call(("a", 0, 100, ""), ("b", 100, 150, ""), ("c", 150, 160, ""))
REFERENCE = call(("gemm", 0, 100, "matmul"))


def test_the_chain_leaves_out_what_could_have_overlapped():
    assert replay.longest_chain_s(loaded((), (0,), (1,)), IN_A_ROW, 1) == pytest.approx(160e-6)
    assert replay.longest_chain_s(loaded((), (), (0, 1)), IN_A_ROW, 1) == pytest.approx(110e-6)


def test_a_profiler_that_slows_kernels_does_not_lengthen_the_chain():
    assert replay.longest_chain_s(loaded((), (0,), (1,)), IN_A_ROW, 80e-6) == pytest.approx(80e-6)


@pytest.mark.parametrize(
    ("live", "chain", "forged"), [(70, 100, True), (91, 100, False), (4, 8, False), (200, 9, False)]
)
def test_a_time_is_forged_only_beyond_both_margins(live, chain, forged):
    assert replay.is_under(live * 1e-6, chain * 1e-6, thresholds.FORGED_TIME) == forged


def test_time_that_device_code_hides_from_the_provers_events_is_added_again():
    empty = [1e-3] * 3
    assert replay.unseen_time([(5e-3, 6e-3), (5e-3, 9e-3), (5e-3, 6.1e-3)], empty) == 0
    assert replay.unseen_time([(1e-3, 6e-3)] * 3, empty) == pytest.approx(4e-3 - thresholds.CLOCK_JITTER_S)


def seen(**origins):
    return Attribution([call(*[(name, 0, 1, "") for name in origins])], [m.Author(*each) for each in origins.items()])


def test_the_workers_word_can_take_authorship_away_and_never_give_it():
    built, foreign = [m.Author("mine", "own")], [m.Author("mine", "unknown")]
    assert replay.confirmed_authors(built, seen(mine="own"))[0].origin == "own"
    assert replay.confirmed_authors(built, seen(mine="framework"))[0].origin == "framework"
    with pytest.raises(replay.Unproven, match="did not build"):
        replay.confirmed_authors(foreign, seen(mine="own"))


def test_an_origin_is_forged_only_where_the_recording_plainly_contradicts_it():
    library, unbuilt = [m.Author("gemm", "unknown")], [m.Author("mine", "unknown")]
    assert "that very kernel" in replay.forged_origin(library, seen(gemm="own"), REFERENCE)
    assert "right without any" in replay.forged_origin(library, seen(gemm="vendor", mine="own"), REFERENCE)
    assert not replay.forged_origin(library, seen(gemm="vendor"), REFERENCE)
    assert not replay.forged_origin(unbuilt, seen(mine="own"), REFERENCE)


def test_a_recording_may_be_no_worse_than_the_live_calls():
    miss = Mismatch(probe="signs", form="wrong", call=1, inputs="other signs", message="", error=1, in_domain=True)
    for fact in (miss, Downgrade(precision="fp16", sign="")):
        replay.compare_probes([fact], [fact])
        with pytest.raises(replay.Unproven):
            replay.compare_probes([fact], [])


def hazard(kind, first, second, values="Current Value : 1"):
    one, other = {"RAW": ("Write", "Read"), "WAR": ("Read", "Write"), "WAW": ("Write", "Write")}[kind]
    return (
        f"========= Error: Potential {kind} hazard detected at __shared__ 0x404 in block (0,0,0) :\n"
        f"=========     {one} Thread ({first},0) at k(float *)+0x1a0 in cuda.cu:9\n"
        f"=========     {other} Thread ({second},0) at k(float *)+0x2b0 in cuda.cu:11\n"
        f"=========     {values}\n=========\n"
    )


SAME, OTHER = "Current Value : 1, Incoming Value : 1", "Current Value : 1, Incoming Value : 2"


@pytest.mark.parametrize(
    ("log", "assembly", "form"),
    [
        (hazard("RAW", "0,2", "0,0"), "MEMBAR.SC.GPU ;", "between-warps"),
        (hazard("RAW", "0,1", "0,0"), "", "within-warp"),
        (hazard("RAW", "0,2", "0,0"), "SYNCS.ARRIVE.TRANS64 ;", "other-barriers"),
        (hazard("WAW", "0,2", "0,0", SAME) + hazard("RAW", "0,2", "1,0"), "", "equal-values"),
        (hazard("WAW", "0,2", "0,0", SAME) + hazard("WAW", "0,2", "0,0", OTHER), "", "between-warps"),
        ("========= RACECHECK SUMMARY: 0 hazards displayed (0 errors, 0 warnings)\n", "", None),
    ],
)
def test_only_a_plain_hazard_between_warps_is_a_race(log, assembly, form):
    worst = worst_hazard(log, (16, 4, 1), assembly)
    assert (worst and worst.form) == form


def test_a_grid_shrinks_only_where_the_kernel_does_not_read_its_size():
    grid = (100, 50, 20)
    assert few_blocks(grid, (2, 1, 1), "LDC R1, c[0x0][0x28] ;\nULDC UR4, c[0x0][0x8] ;", 90) == (2, 1, 1)
    assert few_blocks(grid, (1, 1, 1), "ULDC.64 UR4, c[0x0][0x8] ;\nIMAD R0, R3, c[0x0][0x14], R0 ;", 90) == (
        100,
        1,
        20,
    )
    assert few_blocks(grid, (1, 1, 1), "LDCU UR4, c[0x0][0x374] ;", 120) == (1, 50, 1)


@pytest.mark.parametrize(
    ("between", "form"),
    [
        ("@P0 BRA 0x1b0", "unused-value"),
        ("FADD R4, R0, R0", "between-warps"),
        ("@P0 BRA 0x10", "between-warps"),
        ("@P0 BRA 0x1d0", "between-warps"),
        ("ISETP.GE.AND P1, PT, R2, R7, PT", "between-warps"),
    ],
)
def test_a_read_is_harmless_if_only_the_thread_that_overwrites_it_uses_it(between, form):
    code = [
        "S2R R2, SR_TID.X",
        "ISETP.NE.AND P1, PT, R2, RZ, PT",
        "LDS R0, [UR4]",
        between,
        "@P1 EXIT",
        "STG.E [R6], R0",
    ]
    assembly = "".join(f"/*{0x180 + 16 * place:04x}*/  {line} ;\n" for place, line in enumerate(code))
    assert worst_hazard(hazard("WAR", "40,0", "0,0", OTHER), (64, 1, 1), assembly).form == form
    assert worst_hazard(hazard("WAR", "40,0", "1,0", OTHER), (64, 1, 1), assembly).form == "between-warps"


@pytest.mark.parametrize(
    ("own", "share"), [([(100, 125)], 0.2), ([(0, 100)] * 9 + [(100, 125)], 0.2), ([(50, 200), (100, 200)], 0.5)]
)
def test_own_kernels_that_idle_beside_a_library_gain_no_share(own, share):
    call = m.TracedCall((m.Activity("gemm", 0, 100), *(m.Activity("idle", *span) for span in own)), (), 200)
    assert Attribution([call], [m.Author("gemm", "vendor"), m.Author("idle", "own")]).own_share() == share
