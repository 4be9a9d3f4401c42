import threading
import time
from datetime import UTC, datetime

import pytest

from datamgr.transfer import Arrival, Client, Download, Failure, download_all
from datamgr.transfer.batch import MOST_UNCOLLECTED


def many(bench, count, pinned=False):
    for number in range(count):
        bench.serve(100, f"{number}.dcm", seed=number)
    return [bench.download(name, pinned=pinned) for name in bench.server.files]


@pytest.mark.parametrize(("pinned", "total"), [(True, (30_000, "bytes")), (False, (300, "items"))])
def test_many_small_files_share_a_few_connections_and_one_progress_task(bench, server, pinned, total):
    arrived = {
        outcome.download.key: bench.take(outcome) for outcome in bench.outcomes(many(bench, 300, pinned))
    }
    assert arrived == server.files
    assert len({request.connection for request in server.requests}) <= 6
    assert (bench.progress.totals, bench.progress.done) == ({"300 files": total}, {"300 files": total[0]})
    assert not bench.progress.open and bench.files() == []


def test_bytes_fetched_twice_count_once(bench, server):
    server.ranges = False
    server.cut(None, 50, times=2)
    assert all(bench.take(outcome) for outcome in bench.outcomes(many(bench, 3, pinned=True)))
    assert bench.progress.done == {"3 files": 300, "0.dcm": 100, "1.dcm": 100, "2.dcm": 100}


def test_files_are_yielded_as_they_finish(bench, server):
    server.stall("0.dcm")
    outcomes = bench.outcomes(many(bench, 2), timeout=500)
    assert next(outcomes).download.key == "1.dcm"
    outcomes.close()


def test_a_slow_caller_bounds_the_work_and_loses_none_by_stopping(bench, server):
    downloads = many(bench, 300)
    outcomes = bench.outcomes(downloads)
    bench.take(next(outcomes))
    bench.wait_until(lambda: len(server.requests) > MOST_UNCOLLECTED)
    time.sleep(0.2)
    assert len(server.requests) == MOST_UNCOLLECTED + 1
    outcomes.close()
    assert sum(outcome.resumed_from == 99 for outcome in bench.outcomes(downloads)) > MOST_UNCOLLECTED / 2


def test_one_missing_file_does_not_stop_the_rest(bench, server):
    downloads = many(bench, 30)
    del server.files["3.dcm"]
    outcomes = list(bench.outcomes(downloads))
    assert [outcome.download.key for outcome in outcomes if isinstance(outcome, Failure)] == ["3.dcm"]
    assert sum(isinstance(outcome, Arrival) for outcome in outcomes) == 29


@pytest.mark.parametrize(("status", "exit_status", "most"), [(403, 4, 6), (500, 5, 8), (404, 5, 55)])
def test_a_source_that_keeps_failing_is_not_asked_for_every_file(bench, server, status, exit_status, most):
    server.fail(None, status, times=None)
    outcomes = list(bench.outcomes(many(bench, 200), retries=1))
    assert {outcome.error.exit_status for outcome in outcomes} == {exit_status}
    assert len({request.path for request in server.requests}) == len(outcomes) <= most


def test_an_arrival_says_where_and_when_it_was_fetched(bench, server):
    bench.serve(10)
    download = Download("a", "https://data.example.org/file.bin?signature=hush")
    began = datetime.now(UTC)
    with Client({"https://data.example.org": server.url}) as client:
        (arrival,) = download_all(client, [download], bench.folder, bench.progress)
    assert arrival.requested_url == f"{server.url}/file.bin?redacted"
    assert began <= arrival.accessed_at <= datetime.now(UTC)
    assert "hush" not in repr(arrival)


def test_a_bug_in_a_worker_reaches_the_caller(bench):
    downloads = many(bench, 3)
    bench.progress.advance = lambda task, amount: 1 / 0
    with Client({}) as client, pytest.raises(ZeroDivisionError):
        list(download_all(client, downloads, bench.folder, bench.progress))


def test_no_thread_outlives_a_batch_for_long(bench):
    before = set(threading.enumerate())
    bench.serve(17 * 2**20)
    assert all(bench.take(outcome) for outcome in bench.outcomes(many(bench, 10)))
    bench.wait_until(lambda: set(threading.enumerate()) <= before)
