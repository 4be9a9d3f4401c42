from concurrent.futures import Future

import pytest

from datamgr.errors import CancelledError
from datamgr.parallel import submit_all
from datamgr.progress import Progress


class FirstStalls(list):
    """An executor's `submit`, which finishes every task at once but the first."""

    def __call__(self, number):
        self.append(Future())
        if number:
            self[-1].set_result(-number)
        return self[-1]


def test_a_slow_task_holds_up_no_other_where_order_does_not_matter():
    submitted = FirstStalls()
    results = submit_all(range(100), submitted, 1, Progress(), in_order=False)
    assert [next(results), next(results)] == [(1, -1), (2, -2)]
    assert len(submitted) == 3
    results.close()
    assert submitted[0].cancelled()


def test_a_cancel_ends_the_wait_for_a_task_that_never_finishes():
    submitted, progress = FirstStalls(), Progress()

    def numbers():
        yield from range(3)
        progress.cancelled.set()

    with pytest.raises(CancelledError):
        next(submit_all(numbers(), submitted, 10, progress))
    assert submitted[0].cancelled()
