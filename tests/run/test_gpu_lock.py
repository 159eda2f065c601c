import random
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from unittest.mock import Mock

import pytest

from validator.run import messages as m
from validator.run import turns
from validator.run.gpu_lock import SEATS, GpuLock


class Waits(Exception):
    pass


def refuse():
    raise Waits


@pytest.fixture
def lock():
    gpu = str(uuid.uuid4())
    with ExitStack() as stack:

        def make(waiting=refuse):
            return stack.enter_context(GpuLock(gpu, waiting))

        make.gpu = gpu
        yield make


@pytest.mark.parametrize(("first", "second"), [("own", "own"), ("own", "share"), ("share", "own")])
def test_nobody_uses_a_gpu_beside_one_who_has_it_alone(lock, first, second):
    one, other = lock(), lock()
    getattr(one, first)()
    with pytest.raises(Waits):
        getattr(other, second)()
    with GpuLock(str(uuid.uuid4()), refuse) as elsewhere:
        elsewhere.own()
    other.leave()
    one.leave()
    getattr(other, second)()


def test_only_so_many_share(lock):
    sharing = [lock() for _ in range(SEATS)]
    for each in sharing * 2:
        each.share()
    assert sharing[0].sharers() == SEATS
    with pytest.raises(Waits):
        lock().share()


def test_checks_that_share_make_way_and_all_get_their_turn(lock):
    using, guard = {}, threading.Lock()

    def check(number):
        chance, mine, seen = random.Random(number), lock(lambda: None), []
        for use in chance.choices(["share", "own"], [5, 1], k=25):
            getattr(mine, use)()
            with guard:
                using[number] = use
                seen.append(list(using.values()))
            time.sleep(0.001)
            with guard:
                del using[number]
        mine.leave()
        return seen

    with ThreadPoolExecutor(5) as pool:
        together = [uses for seen in pool.map(check, range(5)) for uses in seen if len(uses) > 1]
    assert together and all(set(uses) == {"share"} for uses in together)


def test_a_run_is_charged_for_its_part_of_a_shared_gpu_and_not_for_waiting(lock, monkeypatch):
    now, processes, told = [0.0], Mock(), Mock()
    monkeypatch.setattr(turns, "monotonic", lambda: now[0])
    others = [lock() for _ in range(3)]
    others[0].own()

    def checkpoint():
        now[0] += 10
        if now[0] == 40:
            for other in others:
                other.share()

    with closing(turns.Turns(processes, checkpoint, told)) as mine:
        mine.grant(m.NeedGpu(lock.gpu, "shared"))
        assert (processes.pause_clocks.call_count, processes.resume_clocks.call_count, told.call_count) == (1, 1, 1)
        now[0] += 2
        mine.settle()
    processes.turn_clocks_back.assert_called_once_with((10 + 2) * 3 / 4)
