"""A real Dask cluster of processes on loopback or in network namespaces. Few can import datamgr."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

NODE = Path(__file__).with_name("node.py")


def wait_until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (answer := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return answer


class Cluster:
    wait_until = staticmethod(wait_until)

    def __init__(self, folder, network=None, **settings):
        self.folder, self.network, self.nodes = folder, network, []
        self.scheduler, self.address = self._start(settings)

    def worker(self, place=0, **quirks):
        """`place` is a node of the network. See node.py for the quirks."""
        where = {"host": self.network.hosts[place], "protocol": "tls"} if self.network else {}
        return self._start({"scheduler": self.address, **where, **quirks}, place)[0]

    def another_scheduler(self, **quirks):
        return self._start(quirks)[1]

    def stop(self):
        for node in self.nodes:
            node.kill()
            node.communicate()

    def _start(self, settings, place=0):
        ready = self.folder / f"ready-{len(self.nodes)}"
        settings = json.dumps({"ready": str(ready), **settings})
        command = [*(self.network.on(place) if self.network else ()), sys.executable, NODE, settings]
        node = subprocess.Popen(command, cwd=self.folder, env=self._environment())
        self.nodes.append(node)
        wait_until(lambda: node.poll() is not None or (ready.exists() and ready.read_text()))
        return node, ready.read_text()

    def _environment(self):
        kept = {name: os.environ[name] for name in ("PATH", "SYSTEMROOT") if name in os.environ}
        kept |= self.network.tls if self.network else {}
        return kept | {"HOME": str(self.folder), "DASK_TEMPORARY_DIRECTORY": str(self.folder)}


def _running(folder):
    pytest.importorskip("distributed")
    cluster = Cluster(folder)
    yield cluster
    cluster.stop()


@pytest.fixture
def empty_cluster(tmp_path_factory):
    yield from _running(tmp_path_factory.mktemp("cluster"))


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """With two workers, which note down all that they are sent and open."""
    for running in _running(tmp_path_factory.mktemp("cluster")):
        running.worker(diary="diary")
        running.worker(diary="diary")
        yield running


@pytest.fixture(scope="module")
def engines(tmp_path_factory):
    """Likewise, but its workers have datamgr. Its scheduler has not."""
    for running in _running(tmp_path_factory.mktemp("cluster")):
        running.worker(diary="diary", datamgr=True)
        running.worker(diary="diary", datamgr=True)
        yield running


@pytest.fixture
def cluster_on(tmp_path_factory):
    pytest.importorskip("distributed")
    started = []

    def start(network, **settings):
        started.append(Cluster(tmp_path_factory.mktemp("cluster"), network, **settings))
        return started[-1]

    yield start
    for running in started:
        running.stop()
