from contextlib import closing
from unittest.mock import patch

from validator.options import Options
from validator.run import crew
from validator.run.crew import Nursery


def test_the_next_crew_starts_once_this_one_makes_way_and_never_after_the_end():
    options = Options(device="cpu")
    with patch.object(crew, "ForkServer"), patch.object(crew, "Member") as member:
        member.return_value.job.wait.return_value = None
        with closing(Nursery(cpu=True, ahead=True)) as nursery:
            first = nursery.hire(options)
            assert member.call_count == 3
            first.make_way()
            assert member.call_count == 6
            first.close()
            second = nursery.hire(options)
            assert member.call_count == 6
            second.close()  # as after a failed build, with no run
            third = nursery.hire(options)
            assert member.call_count == 9
        third.close()
        assert member.call_count == 9
