import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from datamgr.workspace import Workspace

PATIENCE = 30


def test_a_job_that_holds_the_store_does_not_wait_for_a_reader_that_waits_for_it(tmp_path):
    """As when the terminal UI reads the catalog again while a fetch is being recorded."""
    asked, released = threading.Event(), threading.Event()

    def wait_for_the_store(_):
        asked.set()
        released.wait()
        return []

    with Workspace(tmp_path / "home") as workspace, ThreadPoolExecutor(2) as threads:
        waiting = replace(workspace.dataset("medqa"), find_twins=wait_for_the_store)
        recorded = workspace.dataset("pubmedqa")
        try:
            threads.submit(lambda: waiting.twins)
            assert asked.wait(PATIENCE)
            assert threads.submit(lambda: recorded.twins).result(PATIENCE) == []
        finally:
            released.set()
