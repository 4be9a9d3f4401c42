"""One process of the tests' cluster: a worker if the settings name a scheduler, and else the scheduler.

A worker's quirks:
    diary    a file, to which it adds every task that it is sent and every path that it opens
    mount    two folders: it finds the second where the first should be, as on a node with other mounts
    stall    a file, which it makes at its third .dcm, and then never goes on
A scheduler's:
    python   the version that it claims to run
"""

import asyncio
import json
import os
import sys
import threading
from pathlib import Path

import cloudpickle
from distributed import Scheduler, Worker

sys.modules["datamgr"] = None
settings = json.loads(sys.argv[1])
real_open, opened = os.open, []


def note(data):
    if "diary" in settings:
        with open(settings["diary"], "ab") as diary:
            diary.write(data + b"\n")


def quirky_open(path, *args, **kwargs):
    if str(path).endswith(".dcm"):
        opened.append(path)
        note(b"opened " + os.fsencode(path))
        if "stall" in settings and len(opened) == 3:
            Path(settings["stall"]).touch()
            threading.Event().wait()
        path = path.replace(*settings.get("mount", ["", ""]))
    return real_open(path, *args, **kwargs)


class NotingWorker(Worker):
    async def execute(self, key, *, stimulus_id):
        note(cloudpickle.dumps(self.state.tasks[key].run_spec))
        return await super().execute(key, stimulus_id=stimulus_id)


async def serve():
    # Dask always serves a status page, so that is kept to loopback too.
    private = {"host": "127.0.0.1", "port": 0, "dashboard": False, "dashboard_address": "127.0.0.1:0"}
    if "scheduler" in settings:
        os.open = quirky_open
        node = NotingWorker(settings["scheduler"], nthreads=1, **private)
    else:
        node = Scheduler(**private)
        if "python" in settings:
            node.handlers["versions"] = lambda: {"host": {"python": settings["python"]}}
    async with node:
        Path(settings["ready"]).write_text(node.address)
        await node.finished()


asyncio.run(serve())
